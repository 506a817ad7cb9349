// What must be true of one output folder, whatever jobs and their user do to it. The model sees only files and exit
// codes.
//
// - `_SUCCESS` means that the output is complete, and that all of it came from one job and that job's reruns.
// - A job that fails never damages an earlier complete output.
// - Howdah deletes only what it wrote.

import { isDeepStrictEqual } from "node:util";
import { NUMBERS } from "./jobs.js";

export const MARKER = "out/_SUCCESS";

/** A claim's pending files, and the hidden files and folders that Hadoop's tools do not list. */
const isBookkeeping = (name) => /\/_temporary\/|\/\.[^/]*\.crc(\/|$)|\/$/.test(name);

export class Violation extends Error {}

export class OutputModel {
  /** The files that the user wrote and has not removed, with their text. */
  userFiles = new Map();
  /** The files in the output that jobs wrote, and the marker, at the last look. */
  jobFiles = new Map();
  /** The job files of the newest complete output, which only another complete output may replace. */
  #complete = null;
  /** What the user left of a complete output by changing it. Howdah does not vouch for that output's marker. */
  #edited = null;
  #store;

  constructor(store) {
    this.#store = store;
  }

  /** Records a change that the user has made to what jobs wrote. */
  async noteEdit() {
    await this.#look();
    this.#complete = null;
    this.#edited = this.jobFiles;
  }

  /** After a crash the next job may have a commit to finish or undo, and until then the marker may be missing. */
  async check({ awaitsRecovery }) {
    await this.#look();
    if (this.jobFiles.has(MARKER) && !isDeepStrictEqual(this.jobFiles, this.#edited)) {
      if (!this.#ownerIfComplete()) throw this.#violation("_SUCCESS marks an output that is incomplete or mixed");
      this.#complete = this.jobFiles;
    }
    if (this.#complete && !this.jobFiles.has(MARKER) && !awaitsRecovery)
      throw this.#violation("A complete output was damaged");
  }

  /** `before` is `jobFiles` as they were when the run was last started or resumed. */
  checkEnd(run, code, before) {
    if (code === 0 && !(this.jobFiles.has(MARKER) && this.#ownerIfComplete() === run.tag))
      throw this.#violation(`${run.tag} exited with 0, and the output is not its own and complete`);
    if (code !== 0 && before?.has(MARKER) && !isDeepStrictEqual(this.jobFiles, before))
      throw this.#violation(`${run.tag} failed, and changed a complete output`);
  }

  async #look() {
    const names = await this.#store.names();
    for (const [name, text] of this.userFiles) {
      if (!names.includes(name) || (await this.#store.read(name)) !== text)
        throw new Violation(`The user's file ${name} was deleted or changed.`);
    }
    const written = names.filter(
      (name) => name.startsWith("out/") && !isBookkeeping(name) && !this.userFiles.has(name),
    );
    this.jobFiles = new Map(await Promise.all(written.map(async (name) => [name, await this.#store.read(name)])));
  }

  /** The tag of the run whose lines are all there, once each and with no others. */
  #ownerIfComplete() {
    const text = [...this.jobFiles.values()].join("\n");
    const lines = text
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean)
      .toSorted();
    const tag = lines[0]?.split(" ")[0];
    return isDeepStrictEqual(
      lines,
      NUMBERS.map((number) => `${tag} ${number}`),
    )
      ? tag
      : null;
  }

  #violation(problem) {
    return new Violation(`${problem}: ${JSON.stringify(Object.fromEntries(this.jobFiles))}`);
  }
}
