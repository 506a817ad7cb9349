// `yarn logs`. Each attempt at a map or a reduce is a container.

import { readAttemptLog, type LogChunk } from "../../client/backend/job-logs.ts";
import { YARN_LOGS_OPTIONS } from "./command-tables.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { badOptionError } from "../../model/errors.ts";
import { isMapOrReduce } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { applicationIdOf, isoToUnixMs } from "../../protocol/yarn.ts";
import { writeStdout, writeLogToStdout } from "../../terminal/stdout.ts";
import { escapeControls, type Terminal } from "../../terminal/terminal.ts";
import { checkOptionPattern } from "../../terminal/option-values.ts";
import { hadoopUsageError } from "../options/synopsis.ts";
import { parseApplicationId, parseYarnOptions, splitCommaLists, YARN_OPTION } from "./arguments.ts";
import { HadoopBackend } from "./backend.ts";
import { ERROR_EXIT_CODE } from "./printing.ts";
import { reportNoSuchApplication } from "./yarn-application.ts";

interface ContainerLogs {
  id: string;
  attempt: string;
  node: string;
  endedAt: string | null;
  sizes: Record<LogStream, number>;
  read(stream: LogStream, offset: number): AsyncIterable<LogChunk>;
}

interface LogSelection {
  /** A container's id, or an attempt's. */
  container?: string;
  streams?: LogStream[];
  /** How many bytes to print from the start of each log. A negative number counts from the end. */
  sizeBytes?: number;
}

const STREAMS: LogStream[] = ["stderr", "stdout"];
const OPTIONS = {
  applicationId: YARN_OPTION,
  containerId: YARN_OPTION,
  log_files: { ...YARN_OPTION, aliases: /^logFiles$/ },
  size: YARN_OPTION,
  // `-appOwner` and `-size_limit_mb` are accepted, and have no effect.
  appOwner: YARN_OPTION,
  size_limit_mb: YARN_OPTION,
};

export async function yarnLogs(words: string[], terminal: Terminal): Promise<number> {
  const makeUsageError = () => hadoopUsageError("yarn logs", YARN_LOGS_OPTIONS);
  const options = parseYarnOptions(words, OPTIONS, makeUsageError);
  const container = options.latest("containerId")?.[0];
  const applicationId =
    options.latest("applicationId")?.[0] ?? container?.replace(/^[a-z]+_(\d+_\d+)_.*/, "application_$1");
  if (applicationId === undefined) throw makeUsageError();
  const files = splitCommaLists(options.latest("log_files"));
  const streams = STREAMS.filter(
    (name) => files.length === 0 || files.some((file) => [name, "ALL", ".*"].includes(file)),
  );
  if (streams.length === 0)
    throw badOptionError(`There is no log named ${files.join(" or ")}.`, "A task has stderr and stdout.");
  const size = options.latest("size");
  const sizeBytes = size && Number(checkOptionPattern("-size", size[0] ?? "", /^-?\d+$/, "a number of bytes"));

  const backend = await HadoopBackend.open(terminal);
  const id = parseApplicationId(applicationId);
  const job = await backend.findJob(id);
  return job
    ? printTaskLogs(backend, job, { container, streams, sizeBytes }, terminal)
    : reportNoSuchApplication(id);
}

export async function printTaskLogs(
  backend: HadoopBackend,
  job: JobDetails,
  { container: only, streams = STREAMS, sizeBytes = Infinity }: LogSelection,
  terminal: Terminal,
): Promise<number> {
  const all = await listContainers(backend, job);
  const containers = all.filter(({ id, attempt }) => only === undefined || only === id || only === attempt);
  if (containers.length === 0) {
    terminal.print(`Can not find the logs for ${escapeControls(only ?? applicationIdOf(job.id))}.\n`);
    return ERROR_EXIT_CODE;
  }
  for (const container of containers)
    for (const stream of streams) await printLog(container, stream, sizeBytes, terminal);
  return 0;
}

async function printLog(
  container: ContainerLogs,
  stream: LogStream,
  sizeBytes: number,
  terminal: Terminal,
): Promise<void> {
  const heading = `Container: ${container.id} on ${escapeControls(container.node)}`;
  const length = container.sizes[stream];
  const modified = formatJavaDate(new Date(isoToUnixMs(container.endedAt) || Date.now()));
  const head = [heading, `Attempt: ${container.attempt}`, "=".repeat(heading.length), `LogType:${stream}`];
  await writeStdout(
    [...head, `LogLastModifiedTime:${modified}`, `LogLength:${length}`, "LogContents:", ""].join("\n"),
  );
  let remainingBytes = Math.min(Math.abs(sizeBytes), length);
  const offset = sizeBytes < 0 ? length - remainingBytes : 0;
  const pieces = remainingBytes > 0 ? container.read(stream, offset) : [];
  for await (const { bytes, gap } of pieces) {
    if (gap) terminal.warn(gap);
    const wanted = bytes.subarray(0, remainingBytes);
    await writeLogToStdout(wanted);
    remainingBytes -= wanted.length;
    if (remainingBytes === 0) break;
  }
  const ending = `End of LogType:${stream}`;
  await writeStdout(`\n${ending}\n${"*".repeat(ending.length + 50)}\n\n`);
}

/** Hadoop's first container is the application master's, so tasks start at 2. */
const containerId = (job: JobDetails, index: number) =>
  `${job.id.replace(/^job/, "container")}_01_${String(index + 2).padStart(6, "0")}`;

async function listContainers({ jobs }: HadoopBackend, job: JobDetails): Promise<ContainerLogs[]> {
  const source = jobs.attemptsOf(job.id);
  return (await source.list())
    .filter(({ task }) => isMapOrReduce(task))
    .map((attempt, index) => ({
      id: containerId(job, index),
      attempt: attempt.id,
      node: attempt.worker,
      endedAt: attempt.finishedAt,
      sizes: { stdout: attempt.stdoutBytes, stderr: attempt.stderrBytes },
      read: (stream, offset) => readAttemptLog(source, attempt, stream, offset),
    }));
}

/** Formats a date as in `Tue Jan 13 14:00:00 +0100 2026`. */
const formatJavaDate = (date: Date) =>
  date.toString().replace(/^(\w+ \w+ \d+) (\d+) (\S+) GMT(\S+).*/, "$1 $3 $4 $2");
