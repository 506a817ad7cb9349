import type { ProgramHandle, TaskDriver } from "../task-driver.ts";

/** Telling the guardian of a program costs about as much as running a short program. */
const ADOPT_AFTER_MS = 10;

/** Has a guardian adopt the first program at once, and each later program only if that lasts. */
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
