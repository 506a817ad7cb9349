import { deferred, unlessAborted } from "../util/deferred.ts";
import { HowdahError } from "../model/errors.ts";
import { firstDifference, type SourceVersions } from "../model/source-versions.ts";
import { labelOf } from "../model/sources.ts";
import type { ShippedFile } from "../model/spec.ts";

/** A proposal or its answer is lost if the link to the tracker breaks. */
const REPEAT_MS = 1000;

/** Holds one job's attempts on a worker to the versions of its URLs that the whole job uses. */
export class SourcePin {
  readonly #files: ShippedFile[];
  readonly #answer = deferred();
  #pinned: SourceVersions | undefined;

  constructor(files: ShippedFile[]) {
    this.#files = files;
  }

  /** Only the first call counts. */
  settle(versions: SourceVersions): void {
    this.#pinned ??= versions;
    this.#answer.resolve();
  }

  /** Rejects unless an attempt's copies are the job's versions. `propose` must lead to a call of `settle`. */
  async check(own: SourceVersions, propose: () => void, signal: AbortSignal): Promise<void> {
    if (own.every((version) => version === null)) return;
    if (!this.#pinned) {
      const repeater = setInterval(propose, REPEAT_MS);
      propose();
      await unlessAborted(this.#answer.promise, signal).finally(() => clearInterval(repeater));
    }
    const file = this.#files[firstDifference(this.#pinned!, own)];
    if (!file) return;
    const message = `${labelOf(file.source)} changed while the job was using it: this worker got another version than the job's first task.`;
    throw new HowdahError("SOURCE_CHANGED", message, {
      remedy: "Run the job again once it is complete. To publish a new version meanwhile, give it a new name.",
      isWorkersFault: true, // A worker that has the job's version can still run the task.
    });
  }
}
