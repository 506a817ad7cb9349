import { parseJobId } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import type { Backend } from "../../../client/backend/backend.ts";
import { markReplacedStdout, readJobLogs, type LogChunk } from "../../../client/backend/job-logs.ts";
import { arrayIndexOfTask } from "../../../model/array-indexes.ts";
import { badOptionError, howdahError } from "../../../model/errors.ts";
import { isAttemptId, isJobId, jobIdOfAttempt, type JobId } from "../../../model/ids.ts";
import type { IndexRange } from "../../../model/spec.ts";
import { writeStdout, writeLogToStdout } from "../../../terminal/stdout.ts";
import { endsMidLine, escapeControls, type Terminal } from "../../../terminal/terminal.ts";
import { formatBytes } from "../../../util/text.ts";
import { listStepsAndJob, LOCAL_OPTION, selectBackend } from "./shared.ts";

interface LogSelection {
  attempt?: string;
  stream?: "stdout" | "stderr";
  follow?: boolean;
}

export const logs = defineCommand({
  summary: "Prints what the programs of a job, or of one attempt, wrote to stdout and stderr.",
  details: "See [Job logs](../guides/job-logs.md).",
  operands: { id: { value: "ID", description: "The id of a job or of an attempt.", required: true } },
  options: {
    follow: { short: "f", description: "Prints what every running task writes, until the job ends." },
    stdout: {
      description: "Prints only stdout. For a job, it leaves out the attempts that a retry has replaced.",
      conflicts: ["stderr"],
    },
    stderr: { description: "Prints only stderr." },
    delete: {
      description: "Deletes the logs of a job that has ended, to free your quota or your disk.",
      conflicts: ["follow", "stdout", "stderr"],
    },
    local: LOCAL_OPTION,
  },

  async run(values, { terminal }) {
    const { id, follow } = values;
    const backend = await selectBackend(values, terminal);
    const attempt = isAttemptId(id) ? id : undefined;
    const job = attempt ? jobIdOfAttempt(attempt) : parseJobId(id);
    if (values.delete) return deleteLogs(backend, id, terminal);
    if (attempt && !(await backend.attemptsOf(job).list()).some((each) => each.id === attempt))
      throw howdahError(
        "NOT_FOUND",
        `There is no attempt ${attempt}.`,
        `\`howdah job attempts ${job}\` shows them.`,
      );
    const stream = (["stdout", "stderr"] as const).find((name) => values[name]);
    let exitCode = 0;
    for (const part of attempt ? [job] : await listStepsAndJob(backend, job))
      exitCode = Math.max(exitCode, await printLogs(backend, part, { attempt, stream, follow }, terminal));
    return exitCode;
  },
});

/**
 * Prints both streams to stdout, for `grep` and `less`, with a heading wherever logs could be confused.
 * Returns the exit code, which is 1 if a part of stdout is missing.
 */
async function printLogs(
  backend: Backend,
  job: JobId,
  selection: LogSelection,
  terminal: Terminal,
): Promise<number> {
  const { attempt, stream, follow } = selection;
  // Stdout alone is the job's result, so it stays in order and gets no headings.
  const hasHeadings = stream !== "stdout" && !(stream && attempt);
  const indexes = hasHeadings ? await backend.indexes(job) : null;
  let lastHeading = "";
  let isMidLine = false;
  let exitCode = 0;
  const source = backend.attemptsOf(job);
  const chunks = readJobLogs(source, { ...selection, interleave: follow && hasHeadings });
  for await (const chunk of hasHeadings ? chunks : markReplacedStdout(chunks)) {
    if (chunk.gap) terminal.warn(chunk.gap);
    if (chunk.gap && chunk.stream === "stdout") exitCode = 1;
    if (chunk.bytes.length === 0) continue;
    const heading = hasHeadings ? formatLogHeading(chunk, indexes) : "";
    if (heading !== lastHeading) await writeStdout((isMidLine ? "\n" : "") + heading);
    lastHeading = heading;
    isMidLine = endsMidLine(chunk.bytes);
    await writeLogToStdout(chunk.bytes);
  }
  return stream === "stdout" && !attempt && source.isPartlyRecorded ? 1 : exitCode;
}

function formatLogHeading({ attempt, stream }: LogChunk, indexes: IndexRange[] | null): string {
  const index = indexes ? ` (index ${arrayIndexOfTask(indexes, attempt.index)})` : "";
  return `==> ${attempt.id} ${stream}${index} <==\n`;
}

async function deleteLogs(backend: Backend, id: string, terminal: Terminal): Promise<void> {
  if (!isJobId(id))
    throw badOptionError(`--delete takes a job, and ${escapeControls(id)} is not one.`, "Give the job's id.");
  let deletedBytes = 0;
  // A pipeline comes first, so that nothing is deleted while it is still running.
  for (const part of (await listStepsAndJob(backend, id)).toReversed())
    deletedBytes += await backend.deleteLogs(part);
  terminal.print(`Deleted ${formatBytes(deletedBytes)} of the logs of ${id}.\n`);
}
