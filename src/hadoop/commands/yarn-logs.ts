// `yarn logs`. Each attempt at a map or a reduce is a container.

import type { LogChunk } from "../../client/cluster/job-logs.ts";
import { YARN_LOGS_OPTIONS } from "./command-tables.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { badOptionError } from "../../model/errors.ts";
import { isMapOrReduce } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { applicationIdOf, isoToUnixMs } from "../../protocol/yarn.ts";
import { writeStdout, writeLogToStdout } from "../../cli/output/stdout.ts";
import { escapeControls, type Terminal } from "../../cli/output/terminal.ts";
import { checkOptionPattern } from "../../cli/options/value-parsers.ts";
import { splitCommaLists, parseHadoopOptions, HadoopBackend, hadoopUsageError } from "./backend-and-options.ts";
import { parseApplicationId, reportNoSuchApplication } from "./yarn.ts";

type LogPiece = Pick<LogChunk, "bytes" | "gap">;

interface ContainerLogs {
  id: string;
  attempt: string;
  node: string;
  endedAt: string | null;
  sizes: Record<LogStream, number>;
  read(stream: LogStream, offset: number): AsyncIterable<LogPiece> | LogPiece[];
}

interface LogSelection {
  /** A container's id, or an attempt's. */
  container?: string;
  streams?: LogStream[];
  /** The first so many bytes, or if it is negative the last. */
  size?: number;
}

const STREAMS: LogStream[] = ["stderr", "stdout"];

export async function yarnLogs(words: string[], terminal: Terminal): Promise<number> {
  const makeUsageError = () => hadoopUsageError("yarn logs", YARN_LOGS_OPTIONS);
  const options = parseHadoopOptions(
    words,
    ["applicationId", "containerId", "log_files", "logFiles", "size", "appOwner", "size_limit_mb"],
    makeUsageError,
  );
  const container = options.get("containerId")?.[0];
  const applicationId =
    options.get("applicationId")?.[0] ?? container?.replace(/^[a-z]+_(\d+_\d+)_.*/, "application_$1");
  if (applicationId === undefined) throw makeUsageError();
  const files = splitCommaLists(options.get("log_files") ?? options.get("logFiles"));
  const streams = STREAMS.filter(
    (name) => files.length === 0 || files.some((file) => [name, "ALL", ".*"].includes(file)),
  );
  if (streams.length === 0)
    throw badOptionError(`There is no log named ${files.join(" or ")}.`, "A task has stderr and stdout.");
  const size = options.has("size")
    ? Number(checkOptionPattern("-size", options.get("size")![0] ?? "", /^-?\d+$/, "a number of bytes"))
    : undefined;

  const backend = new HadoopBackend(terminal);
  const job = await backend.findJob(parseApplicationId(applicationId));
  return job
    ? printTaskLogs(backend, job, { container, streams, size }, terminal)
    : reportNoSuchApplication(parseApplicationId(applicationId));
}

export async function printTaskLogs(
  backend: HadoopBackend,
  job: JobDetails,
  { container: only, streams = STREAMS, size = Infinity }: LogSelection,
  terminal: Terminal,
): Promise<number> {
  const all = backend.isLocal ? listLocalContainers(job) : await listClusterContainers(backend, job);
  const containers = all.filter(({ id, attempt }) => only === undefined || only === id || only === attempt);
  if (containers.length === 0) {
    const explanation = backend.isLocal ? " A local job keeps only the end of its failed attempts' stderr." : "";
    terminal.print(`Can not find the logs for ${escapeControls(only ?? applicationIdOf(job.id))}.${explanation}\n`);
    return 255;
  }
  for (const container of containers)
    for (const stream of streams) await printLog(container, stream, size, terminal);
  return 0;
}

async function printLog(
  container: ContainerLogs,
  stream: LogStream,
  size: number,
  terminal: Terminal,
): Promise<void> {
  const [heading, length] = [
    `Container: ${container.id} on ${escapeControls(container.node)}`,
    container.sizes[stream],
  ];
  const modified = formatJavaDate(new Date(isoToUnixMs(container.endedAt) || Date.now()));
  const head = [heading, `Attempt: ${container.attempt}`, "=".repeat(heading.length), `LogType:${stream}`];
  await writeStdout(
    [...head, `LogLastModifiedTime:${modified}`, `LogLength:${length}`, "LogContents:", ""].join("\n"),
  );
  let remainingBytes = Math.min(Math.abs(size), length);
  for await (const { bytes, gap } of remainingBytes > 0
    ? container.read(stream, size < 0 ? length - remainingBytes : 0)
    : []) {
    if (gap) terminal.warn(gap);
    const wanted = bytes.subarray(0, remainingBytes);
    await writeLogToStdout(wanted);
    if ((remainingBytes -= wanted.length) === 0) break;
  }
  const ending = `End of LogType:${stream}`;
  await writeStdout(`\n${ending}\n${"*".repeat(ending.length + 50)}\n\n`);
}

/** Hadoop's first container is the application master's, so tasks start at 2. */
const containerId = (job: JobDetails, index: number) =>
  `${job.id.replace(/^job/, "container")}_01_${String(index + 2).padStart(6, "0")}`;

async function listClusterContainers({ cluster }: HadoopBackend, job: JobDetails): Promise<ContainerLogs[]> {
  return (await cluster.jobs.attempts(job.id))
    .filter(({ task }) => isMapOrReduce(task))
    .map((attempt, index) => ({
      id: containerId(job, index),
      attempt: attempt.id,
      node: attempt.worker,
      endedAt: attempt.finishedAt,
      sizes: { stdout: attempt.stdoutBytes, stderr: attempt.stderrBytes },
      read: (stream, offset) => cluster.jobs.logOf(attempt, stream, offset),
    }));
}

function listLocalContainers(job: JobDetails): ContainerLogs[] {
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
const formatJavaDate = (date: Date) =>
  date.toString().replace(/^(\w+ \w+ \d+) (\d+) (\S+) GMT(\S+).*/, "$1 $3 $4 $2");
