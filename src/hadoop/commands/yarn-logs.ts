// `yarn logs`. Each attempt at a map or a reduce is a container.

import type { LogChunk } from "../../client/cluster/job-logs.ts";
import { LOGS_OPTIONS } from "../streaming/command-tables.ts";
import type { JobDetails } from "../../protocol/api.ts";
import { badOption } from "../../model/errors.ts";
import { isTask } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { applicationIdOf, epochMsOf } from "../../protocol/yarn.ts";
import { write, writeLog } from "../../cli/stdout.ts";
import { oneLine, type Terminal } from "../../cli/terminal.ts";
import { matching } from "../../cli/values.ts";
import { itemsIn, optionsIn, Place, usageError } from "./shared.ts";
import { jobIn, noSuchApplication } from "./yarn.ts";

type Piece = Pick<LogChunk, "bytes" | "gap">;

interface Container {
  id: string;
  attempt: string;
  node: string;
  endedAt: string | null;
  sizes: Record<LogStream, number>;
  read(stream: LogStream, offset: number): AsyncIterable<Piece> | Piece[];
}

interface Choice {
  /** A container's id, or an attempt's. */
  container?: string;
  streams?: LogStream[];
  /** The first so many bytes, or if it is negative the last. */
  size?: number;
}

const STREAMS: LogStream[] = ["stderr", "stdout"];

export async function yarnLogs(words: string[], terminal: Terminal): Promise<number> {
  const refuse = () => usageError("yarn logs", LOGS_OPTIONS);
  const options = optionsIn(
    words,
    ["applicationId", "containerId", "log_files", "logFiles", "size", "appOwner", "size_limit_mb"],
    refuse,
  );
  const container = options.get("containerId")?.[0];
  const named = options.get("applicationId")?.[0] ?? container?.replace(/^[a-z]+_(\d+_\d+)_.*/, "application_$1");
  if (named === undefined) throw refuse();
  const files = itemsIn(options.get("log_files") ?? options.get("logFiles"));
  const streams = STREAMS.filter(
    (name) => files.length === 0 || files.some((file) => [name, "ALL", ".*"].includes(file)),
  );
  if (streams.length === 0)
    throw badOption(`There is no log named ${files.join(" or ")}.`, "A task has stderr and stdout.");
  const size = options.has("size")
    ? Number(matching("-size", options.get("size")![0] ?? "", /^-?\d+$/, "a number of bytes"))
    : undefined;

  const place = new Place(terminal);
  const job = await place.job(jobIn(named));
  return job ? printTaskLogs(place, job, { container, streams, size }, terminal) : noSuchApplication(jobIn(named));
}

export async function printTaskLogs(
  place: Place,
  job: JobDetails,
  { container: only, streams = STREAMS, size = Infinity }: Choice,
  terminal: Terminal,
): Promise<number> {
  const all = place.isLocal ? keptLocally(job) : await containersOf(place, job);
  const containers = all.filter(({ id, attempt }) => only === undefined || only === id || only === attempt);
  if (containers.length === 0) {
    const why = place.isLocal ? " A local job keeps only the end of its failed attempts' stderr." : "";
    terminal.print(`Can not find the logs for ${oneLine(only ?? applicationIdOf(job.id))}.${why}\n`);
    return 255;
  }
  for (const container of containers)
    for (const stream of streams) await printLog(container, stream, size, terminal);
  return 0;
}

async function printLog(container: Container, stream: LogStream, size: number, terminal: Terminal): Promise<void> {
  const [heading, length] = [`Container: ${container.id} on ${oneLine(container.node)}`, container.sizes[stream]];
  const modified = javaDate(new Date(epochMsOf(container.endedAt) || Date.now()));
  const head = [heading, `Attempt: ${container.attempt}`, "=".repeat(heading.length), `LogType:${stream}`];
  await write([...head, `LogLastModifiedTime:${modified}`, `LogLength:${length}`, "LogContents:", ""].join("\n"));
  let left = Math.min(Math.abs(size), length);
  for await (const { bytes, gap } of left > 0 ? container.read(stream, size < 0 ? length - left : 0) : []) {
    if (gap) terminal.warn(gap);
    const wanted = bytes.subarray(0, left);
    await writeLog(wanted);
    if ((left -= wanted.length) === 0) break;
  }
  const ending = `End of LogType:${stream}`;
  await write(`\n${ending}\n${"*".repeat(ending.length + 50)}\n\n`);
}

/** Hadoop's first container is the application master's, so tasks start at 2. */
const containerId = (job: JobDetails, index: number) =>
  `${job.id.replace(/^job/, "container")}_01_${String(index + 2).padStart(6, "0")}`;

async function containersOf({ cluster }: Place, job: JobDetails): Promise<Container[]> {
  return (await cluster.jobs.attempts(job.id))
    .filter(({ task }) => isTask(task))
    .map((attempt, index) => ({
      id: containerId(job, index),
      attempt: attempt.id,
      node: attempt.worker,
      endedAt: attempt.finishedAt,
      sizes: { stdout: attempt.stdoutBytes, stderr: attempt.stderrBytes },
      read: (stream, offset) => cluster.jobs.logOf(attempt, stream, offset),
    }));
}

function keptLocally(job: JobDetails): Container[] {
  return job.failures
    .filter(({ failure, attempt }) => failure.stderr && attempt)
    .map(({ failure, attempt }, index) => {
      const bytes = Buffer.from(`${failure.stderr}\n`);
      return {
        id: containerId(job, index),
        attempt: attempt!,
        node: job.submitHost,
        endedAt: job.finishedAt,
        sizes: { stdout: 0, stderr: bytes.length },
        read: (_stream, offset) => [{ bytes: bytes.subarray(offset), gap: null }],
      };
    });
}

/** As in `Tue Jan 13 14:00:00 +0100 2026`. */
const javaDate = (date: Date) => date.toString().replace(/^(\w+ \w+ \d+) (\d+) (\S+) GMT(\S+).*/, "$1 $3 $4 $2");
