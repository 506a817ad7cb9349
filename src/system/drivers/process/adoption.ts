import type { ProgramHandle, TaskDriver } from "../task-driver.ts";

/** A program that ends sooner is never adopted, because an adoption costs about as much as running a short program. */
const ADOPT_AFTER_MS = 10;

/**
 * Registers programs with the guardian, the process that kills them if this process dies. The first program is
 * registered at once, and each later one after ADOPT_AFTER_MS.
 */
export class DelayedAdoption implements Pick<TaskDriver, "adopt"> {
  readonly #guardian: Pick<TaskDriver, "adopt">;
  #hasAdoptedAny = false;

  constructor(guardian: Pick<TaskDriver, "adopt">) {
    this.#guardian = guardian;
  }

  adopt(tag: string, pid: number): ProgramHandle {
    if (!this.#hasAdoptedAny) {
      this.#hasAdoptedAny = true;
      return this.#guardian.adopt(tag, pid);
    }
    let adopted: ProgramHandle | undefined;
    const timer = setTimeout(() => {
      adopted = this.#guardian.adopt(tag, pid);
    }, ADOPT_AFTER_MS);
    return {
      release() {
        clearTimeout(timer);
        adopted?.release();
      },
    };
  }
}
