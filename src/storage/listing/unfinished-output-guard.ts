// Recognises an output that a job has yet to complete. Its pending files are hidden, so another job would
// silently read none or only some of its data.

import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import { joinLocation, isRemoteLocation, parentLocation } from "../../model/files/locations.ts";
import { tryReadOutputRecord } from "../local-fs/output-record.ts";
import { CLAIMS_FOLDER, RECORD_FOLDER, SUCCESS_MARKER } from "../output-layout.ts";
import type { StoreLister, Store } from "../store.ts";

/**
 * The names that Howdah uses in a claims folder: a job's folder, control files, withheld files and a copy's journal.
 */
const HOWDAH_CLAIM_NAME = /^([\da-f]{8}-[\da-f-]{27}(\.aborted)?|(claim|unfinished|copy)\.json|withheld\..+)$/;
/** Hadoop and Spark give numbers to their folders in `_temporary`. */
const HADOOP_ATTEMPT_FOLDER_NAME = /^\d+$/;

export const isHowdahClaimName = (name: string): boolean => HOWDAH_CLAIM_NAME.test(name);

const isOutputStateName = (name: string) => [SUCCESS_MARKER, CLAIMS_FOLDER, RECORD_FOLDER].includes(name);

/** Checks the folders around the paths of one listing, each once. */
export class UnfinishedOutputGuard {
  readonly #ownOutput: string | undefined;
  readonly #checked = new Set<string>();
  readonly #checkedAncestors = new Set<string>();

  /**
   * `ownOutput` is the output of the job that reads. Its claim may be there already, from an earlier try of its plan.
   */
  constructor(ownOutput: string | undefined) {
    this.#ownOutput = ownOutput;
  }

  /**
   * Runs `search`, and then checks each folder in which it looked. Otherwise a glob would silently skip an output that
   * has no visible files yet.
   */
  async searchAndCheck<T>(store: Store, search: (recordingStore: StoreLister) => Promise<T>): Promise<T> {
    const listings = new Map<string, string[]>();
    const missing: string[] = [];
    const result = await search({
      async list(folder) {
        const children = await store.list(folder);
        listings.set(folder, children.map(({ name }) => name).filter(isOutputStateName));
        return children;
      },
      async stat(path) {
        const entry = await store.stat(path);
        if (!entry) missing.push(path);
        return entry;
      },
    });
    for (const [folder, names] of listings) await this.checkFolder(store, folder, names);
    for (const path of missing) await this.checkAncestors(store, path);
    return result;
  }

  /** Checks a folder whose files are read or matched. `names` is its listing, which saves requests. */
  async checkFolder(store: Store, folder: string, names: string[]): Promise<void> {
    if (this.#checked.has(folder)) return;
    this.#checked.add(folder);
    await this.#refuseIfUnfinished(store, folder, names);
  }

  /** Checks the folders above a path. Only Howdah's claims count there, since Hadoop's leftovers may be unrelated. */
  async checkAncestors(store: Store, path: string): Promise<void> {
    const checks: Promise<void>[] = [];
    for (let folder = parentLocation(path); !this.#checkedAncestors.has(folder); folder = parentLocation(folder)) {
      this.#checkedAncestors.add(folder);
      if (!this.#checked.has(folder)) checks.push(this.#refuseIfUnfinished(store, folder, null));
    }
    await Promise.all(checks);
  }

  async #refuseIfUnfinished(store: Store, folder: string, names: string[] | null): Promise<void> {
    if (folder === this.#ownOutput || names?.includes(SUCCESS_MARKER)) return;
    const mayContain = (name: string) => names?.includes(name) ?? true;
    const claimNames = mayContain(CLAIMS_FOLDER)
      ? await listNamesOrEmpty(store, joinLocation(folder, CLAIMS_FOLDER))
      : [];
    const isClaimName = (name: string) =>
      isHowdahClaimName(name) || (names !== null && HADOOP_ATTEMPT_FOLDER_NAME.test(name));
    const hasUnfinishedRecord = () =>
      !isRemoteLocation(folder) && mayContain(RECORD_FOLDER) && tryReadOutputRecord(folder)?.isWhole === false;
    if (!claimNames.some(isClaimName) && !hasUnfinishedRecord()) return;
    // A listing that had the marker has been accepted above.
    const hasMarker = names === null && (await store.stat(joinLocation(folder, SUCCESS_MARKER))) !== null;
    if (!hasMarker) throw unfinishedInputError(folder);
  }
}

async function listNamesOrEmpty(store: Store, folder: string): Promise<string[]> {
  try {
    return (await store.list(folder)).map(({ name }) => name);
  } catch (error) {
    // Usually there is no such folder. The job may also lack the right to list a folder above its input.
    if (hasErrorCode(error, "STORE_UNAVAILABLE")) throw error;
    return [];
  }
}

function unfinishedInputError(folder: string): HowdahError {
  const message = `The input reads from ${folder}, which is the unfinished output of a job that is running or has failed.`;
  return new HowdahError("INPUT_UNFINISHED", message, {
    remedy: `Wait for that job, as --after JOB does, or finish it with \`howdah job rerun\`. To read the folder as it is, put an empty file named ${SUCCESS_MARKER} in it.`,
  });
}
