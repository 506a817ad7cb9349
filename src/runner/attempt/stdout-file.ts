import { closeSync, statfsSync } from "node:fs";
import { dirname, join } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { RunnerClusterInfo } from "../../protocol/messages.ts";
import { formatSize } from "../../util/units.ts";
import { STDOUT_SEGMENT_BYTES, stdoutSegmentPath } from "../../model/attempts/stdout-segments.ts";
import { formatBytes } from "../../util/text.ts";
import { createFile, writeFully, type OpenFile } from "../../storage/local-fs/file-operations.ts";
import type { AttemptContext } from "./context.ts";

const DISK_CHECK_INTERVAL_BYTES = 256 * KiB;

/**
 * Saves an attempt's stdout. Stdout is a result, so reaching a limit fails the attempt instead of truncating the
 * output. On a cluster, stdout is one file, which the tracker fetches when the attempt ends. In a local job it is a
 * series of segment files.
 */
export class StdoutFile {
  readonly #path: string;
  readonly #cluster: RunnerClusterInfo | null;
  readonly #segmentBytes: number;
  #file: OpenFile | undefined;
  #bytes = 0;
  #checkedAtBytes = 0;

  constructor({ folders, attempt, cluster }: AttemptContext) {
    this.#path = join(folders.commandOutputs, attempt);
    this.#cluster = cluster;
    this.#segmentBytes = cluster ? Infinity : STDOUT_SEGMENT_BYTES;
  }

  write(bytes: Uint8Array): void {
    if (this.#cluster) this.#checkSizeLimits(this.#cluster, bytes.length);
    for (let rest = bytes; rest.length > 0;) {
      const segmentBytesLeft = this.#segmentBytes - (this.#bytes % this.#segmentBytes);
      const piece = rest.subarray(0, Math.min(segmentBytesLeft, rest.length));
      this.#file ??= createFile(stdoutSegmentPath(this.#path, Math.floor(this.#bytes / this.#segmentBytes)));
      writeFully(this.#file, piece);
      this.#bytes += piece.length;
      rest = rest.subarray(piece.length);
      if (piece.length === segmentBytesLeft) this.#closeFile();
    }
  }

  async finish(): Promise<void> {}

  async close(): Promise<void> {
    this.#closeFile();
  }

  #closeFile(): void {
    if (this.#file) closeSync(this.#file.fd);
    this.#file = undefined;
  }

  /**
   * Enforces the cluster's limit, and makes an attempt leave at least as much of the disk's spare room as it takes.
   * However many attempts print at once, room then remains for other jobs, and the worker keeps its minimum of free
   * space.
   */
  #checkSizeLimits({ grant, worker, minFreeBytes }: RunnerClusterInfo, moreBytes: number): void {
    const wantedBytes = this.#bytes + moreBytes;
    if (wantedBytes > grant.maxStdoutBytes) {
      throw new HowdahError(
        "STDOUT_TOO_LARGE",
        `A task printed more than the cluster's limit of ${formatSize(grant.maxStdoutBytes)}.`,
        { remedy: "Have it write to --output, or ask an administrator to raise limits.stdoutPerAttempt." },
      );
    }
    if (wantedBytes - this.#checkedAtBytes < DISK_CHECK_INTERVAL_BYTES) return;
    this.#checkedAtBytes = wantedBytes;
    const { bavail, bsize } = statfsSync(dirname(this.#path));
    if (bavail * bsize - moreBytes - minFreeBytes >= wantedBytes) return;
    throw new HowdahError(
      "DISK_FULL",
      `A task printed ${formatBytes(wantedBytes)}, and the worker ${worker} needs the rest of its disk for other work.`,
      { remedy: "Have it write to --output, or give the worker a --dir on a larger disk." },
    );
  }
}
