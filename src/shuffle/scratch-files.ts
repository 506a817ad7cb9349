import { renameSync, rmSync } from "node:fs";
import { assertDefined } from "../util/assert.ts";
import type { ShuffleReporter } from "./reporter.ts";
import type { RunFile } from "./run-file.ts";

/** Names an attempt's intermediate files, tracks their sizes, and removes them when the attempt ends. */
export class ScratchFiles {
  protected readonly pathPrefix: string;
  protected readonly reporter: ShuffleReporter;
  readonly #fileSizes = new Map<string, number>();
  #fileCount = 0;

  constructor(pathPrefix: string, reporter: ShuffleReporter) {
    this.pathPrefix = pathPrefix;
    this.reporter = reporter;
  }

  /** Returns the path for a new file, which `removeAll` will remove. */
  reservePath(): string {
    const path = `${this.pathPrefix}.${this.#fileCount}.run`;
    this.#fileCount++;
    this.#fileSizes.set(path, 0);
    return path;
  }

  addFileBytes(path: string, bytes: number): void {
    const bytesBefore = assertDefined(
      this.#fileSizes.get(path),
      "a file that is being written has a reserved path",
    );
    this.#fileSizes.set(path, bytesBefore + bytes);
    this.reporter.scratchBytes += bytes;
  }

  /** Removes one of these files. A fetched map output stays, because its file may hold other maps' segments too. */
  remove({ path, map }: RunFile): void {
    const bytes = this.#fileSizes.get(path);
    if (bytes === undefined || map !== undefined) return;
    rmSync(path, { force: true });
    this.#fileSizes.delete(path);
    this.reporter.scratchBytes -= bytes;
  }

  /** Moves a file to `destination`, where it outlasts the attempt. */
  moveOut({ path }: RunFile, destination: string): void {
    renameSync(path, destination);
    this.#fileSizes.delete(path);
  }

  removeAll(): void {
    for (const path of this.#fileSizes.keys()) this.remove({ path });
  }
}
