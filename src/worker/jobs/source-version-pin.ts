import { assertDefined } from "../../util/assert.ts";
import { deferred, unlessAborted } from "../../util/deferred.ts";
import { HowdahError } from "../../model/errors.ts";
import { findVersionMismatch, type SourceVersions } from "../../model/files/source-versions.ts";
import { sourceLabel } from "../../model/files/shipped-files.ts";
import type { ShippedFile } from "../../model/spec.ts";

/** A proposal or its answer is lost if the link to the tracker breaks. */
const RESEND_INTERVAL_MS = 1000;

/** Holds one job's attempts on a worker to the versions of its URLs that the whole job uses. */
export class SourceVersionPin {
  readonly #files: ShippedFile[];
  readonly #whenPinned = deferred();
  #pinned: SourceVersions | undefined;

  constructor(files: ShippedFile[]) {
    this.#files = files;
  }

  /** Fixes the versions of the job's files that every attempt must see. Only the first call counts. */
  pin(versions: SourceVersions): void {
    this.#pinned ??= versions;
    this.#whenPinned.resolve();
  }

  /** Rejects unless an attempt's copies are the job's versions. `propose` must lead to a call of `pin`. */
  async check(fetched: SourceVersions, propose: () => void, signal: AbortSignal): Promise<void> {
    if (fetched.every((version) => version === null)) return;
    if (!this.#pinned) {
      const resendTimer = setInterval(propose, RESEND_INTERVAL_MS);
      propose();
      await unlessAborted(this.#whenPinned.promise, signal).finally(() => clearInterval(resendTimer));
    }
    const pinned = assertDefined(this.#pinned, "the wait ends when the versions are pinned");
    const file = this.#files[findVersionMismatch(pinned, fetched)];
    if (!file) return;
    const message = `${sourceLabel(file.source)} changed while the job was using it: this worker got another version than the job's first task.`;
    throw new HowdahError("SOURCE_CHANGED", message, {
      remedy: "Run the job again once it is complete. To publish a new version meanwhile, give it a new name.",
      isWorkersFault: true, // A worker that has the job's version can still run the task.
    });
  }
}
