import type { Jobs } from "../../client/cluster/jobs.ts";
import type { LogChunk } from "../../client/cluster/job-logs.ts";
import { LocalHistory } from "../../local/history.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { badOptionError } from "../../model/errors.ts";
import { isJobId, type JobId } from "../../model/ids.ts";
import { arrayIndexOfTask } from "../../model/array-indexes.ts";
import type { IndexRange } from "../../model/spec.ts";
import { formatBytes } from "../../util/text.ts";
import { writeStdout, writeLogToStdout } from "../output/stdout.ts";
import { escapeControls, type Terminal } from "../output/terminal.ts";

export interface LogFlags {
  follow?: boolean;
  stdout?: boolean;
  stderr?: boolean;
  delete?: boolean;
}

/** Both streams go to stdout, for `grep` and `less`. Where several could be mixed up, a heading says which follows. */
export async function printLogs(
  jobs: Jobs,
  job: JobId,
  attempt: string | undefined,
  flags: LogFlags,
  terminal: Terminal,
): Promise<void> {
  const onlyStream = flags.stdout ? "stdout" : flags.stderr ? "stderr" : undefined;
  // Stdout alone is the job's result, so it stays in order and gets no headings.
  const hasHeadings = onlyStream !== "stdout" && !(onlyStream && attempt);
  const indexes = hasHeadings ? await jobs.indexes(job) : null;
  const options = {
    attempt,
    stream: onlyStream,
    follow: flags.follow,
    interleave: flags.follow && hasHeadings,
  } as const;
  let [heading, isMidLine] = ["", false];
  for await (const chunk of jobs.logs(job, options)) {
    if (chunk.gap) terminal.warn(chunk.gap);
    if (chunk.gap && chunk.stream === "stdout") process.exitCode = 1;
    if (chunk.bytes.length === 0) continue;
    const next = hasHeadings ? formatLogHeading(chunk, indexes) : "";
    if (next !== heading) await writeStdout((isMidLine ? "\n" : "") + next);
    [heading, isMidLine] = [next, chunk.bytes.at(-1) !== 10];
    await writeLogToStdout(chunk.bytes);
  }
}

function formatLogHeading({ attempt, stream }: LogChunk, indexes: IndexRange[] | null): string {
  const index = indexes ? ` (index ${arrayIndexOfTask(indexes, attempt.index)})` : "";
  return `==> ${attempt.id} ${stream}${index} <==\n`;
}

export async function deleteLogs(jobs: Jobs | LocalHistory, id: string, terminal: Terminal): Promise<void> {
  if (!isJobId(id))
    throw badOptionError(`--delete takes a job, and ${escapeControls(id)} is not one.`, "Give the job's id.");
  if (jobs instanceof LocalHistory)
    throw badOptionError("A local job keeps no logs to delete.", "--delete frees your quota on a cluster.");
  terminal.print(`Deleted ${formatBytes(await jobs.deleteLogs(id))} of the logs of ${id}.\n`);
}

export function printLocalLogs({ failures }: JobDetails, terminal: Terminal): void {
  const tails = failures.filter(({ failure }) => failure.stderr);
  for (const { where, failure } of tails)
    process.stdout.write(`==> ${escapeControls(where || "stderr")} <==\n${failure.stderr}\n`);
  if (tails.length === 0)
    terminal.print("A local job keeps only the end of its failed attempts' stderr, and this one has none.\n");
}
