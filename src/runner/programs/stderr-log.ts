import { tooManyCountersError, type Counters } from "../../model/counters.ts";
import { KiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import type { AttemptReporter } from "../attempt-reporter.ts";

const TAIL_BYTES = 4 * KiB;
const TAIL_LINES = 20;
/** A longer line cannot be a report, so it is passed on without waiting for its end. */
const MAX_REPORT_BYTES = 16 * KiB;
const MAX_STATUS_CHARACTERS = 200;

/** How a program reports counters and status on stderr. */
export interface StreamingReporterProtocol {
  prefix: string;
  maxCounters: number;
}

export interface StderrOptions {
  protocol: StreamingReporterProtocol | null;
}

const bufferPool: Buffer[] = [];

const decodeUtf8 = (bytes: string) => Buffer.from(bytes, "latin1").toString();

/**
 * Reads a program's stderr, as strings of one character for each byte. Extracts counter and status reports, and
 * keeps the tail.
 */
export class StderrLog {
  readonly #counters = new Map<string, bigint>();
  readonly #reporter: AttemptReporter;
  readonly #options: StderrOptions;
  #tail = "";
  #unfinishedLine = "";

  constructor(reporter: AttemptReporter, options: StderrOptions) {
    this.#reporter = reporter;
    this.#options = options;
  }

  get tail(): string {
    return decodeUtf8(this.#tail).trimEnd().split(/\r?\n/).slice(-TAIL_LINES).join("\n");
  }

  async follow(stderr: ByteSource): Promise<void> {
    const buffer = bufferPool.pop() ?? Buffer.allocUnsafeSlow(64 * KiB);
    let ended = false;
    while (!ended) {
      const length = await stderr.read(buffer);
      ended = length === 0;
      await this.#appendText(this.#extractReports(buffer.toString("latin1", 0, length), ended));
      if (!ended) this.#reporter.reportProgress();
    }
    bufferPool.push(buffer);
  }

  /** Adds output from a program that serves several attempts, whose stream the caller reads. */
  append(bytes: Buffer): Promise<void> {
    return this.#appendText(bytes.toString("latin1"));
  }

  async #appendText(text: string): Promise<void> {
    if (!text) return;
    this.#tail = (this.#tail + text).slice(-TAIL_BYTES);
    this.#reporter.stderrTail = () => this.tail;
    await this.#reporter.showStderr(text);
  }

  addCountersTo(counters: Counters): void {
    for (const [groupAndName, value] of this.#counters) {
      counters.add(decodeUtf8(groupAndName).split(",") as [string, string], value);
    }
  }

  /** Handles the report lines in a chunk, and returns the rest of the chunk. */
  #extractReports(text: string, ended: boolean): string {
    const { protocol } = this.#options;
    if (!protocol) return text;
    const lines = (this.#unfinishedLine + text).split(/(?<=[\r\n])/);
    const last = lines.at(-1)!;
    const isUnfinished = !ended && !/[\r\n]$/.test(last) && last.length < MAX_REPORT_BYTES;
    this.#unfinishedLine = isUnfinished ? lines.pop()! : "";
    let ordinaryText = "";
    for (const line of lines) {
      const wasReport = line.startsWith(protocol.prefix) ? this.#handleReportLine(line, protocol) : false;
      if (!wasReport) ordinaryText += line;
    }
    return ordinaryText;
  }

  /** Returns whether the line was a report. A malformed report is an ordinary line. */
  #handleReportLine(line: string, { prefix, maxCounters }: StreamingReporterProtocol): boolean {
    const report = line.slice(prefix.length);
    if (report.startsWith("status:")) {
      this.#reporter.status = decodeUtf8(report.slice("status:".length)).trim().slice(0, MAX_STATUS_CHARACTERS);
      return true;
    }
    const [, groupAndName, amount] = /^counter:[ \t]*([^,]*,[^,]*),([+-]?\d{1,19}),*[ \t\r\n]*$/.exec(report) ?? [];
    if (groupAndName === undefined) return false;
    this.#counters.set(groupAndName, (this.#counters.get(groupAndName) ?? 0n) + BigInt(amount!));
    if (this.#counters.size > maxCounters) throw tooManyCountersError(maxCounters);
    return true;
  }
}
