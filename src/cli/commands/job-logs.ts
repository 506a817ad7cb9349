import type { Jobs } from "../../client/cluster/jobs.ts";
import type { JobDetails } from "../../model/api.ts";
import type { JobId } from "../../model/ids.ts";
import { write, writeLog } from "../stdout.ts";
import { oneLine, type Terminal } from "../terminal.ts";

export interface LogFlags {
  follow?: boolean;
  stdout?: boolean;
  stderr?: boolean;
}

/** Both streams go to stdout, for `grep` and `less`. Where several could be mixed up, a heading says which follows. */
export async function printLogs(
  jobs: Jobs,
  job: JobId,
  attempt: string | undefined,
  flags: LogFlags,
  terminal: Terminal,
): Promise<void> {
  const only = flags.stdout ? "stdout" : flags.stderr ? "stderr" : undefined;
  let [heading, isMidLine] = ["", false];
  for await (const chunk of jobs.logs(job, { attempt, stream: only, follow: flags.follow })) {
    if (chunk.gap) terminal.warn(chunk.gap);
    if (chunk.gap && chunk.stream === "stdout") process.exitCode = 1;
    if (chunk.bytes.length === 0) continue;
    const next = only === "stdout" || (only && attempt) ? "" : `==> ${chunk.attempt.id} ${chunk.stream} <==\n`;
    if (next !== heading) await write((isMidLine ? "\n" : "") + next);
    [heading, isMidLine] = [next, chunk.bytes.at(-1) !== 10];
    await writeLog(chunk.bytes);
  }
}

export function printLocalLogs({ failures }: JobDetails, terminal: Terminal): void {
  const tails = failures.filter(({ failure }) => failure.stderr);
  for (const { where, failure } of tails)
    process.stdout.write(`==> ${oneLine(where || "stderr")} <==\n${failure.stderr}\n`);
  if (tails.length === 0)
    terminal.print("A local job keeps only the end of its failed attempts' stderr, and this one has none.\n");
}
