import { Option, type Command } from "commander";
import type { Jobs } from "../../client/cluster/jobs.ts";
import { LocalHistory } from "../../local/history.ts";
import { configuredTracker } from "../../client/login.ts";
import { priorityOf } from "../../client/specs/submit-options.ts";
import { PROPERTY_HINTS } from "../../hadoop/streaming/outcomes.ts";
import type { JobFilter } from "../../protocol/api.ts";
import { badOption, refusal } from "../../model/errors.ts";
import { isAttemptId, jobOf } from "../../model/ids.ts";
import { JOB_STATES, type JobStatus } from "../../model/status.ts";
import { excerpt } from "../../util/text.ts";
import { printFailures } from "../failures.ts";
import { showProgress } from "../progress.ts";
import { oneLine, type Terminal } from "../terminal.ts";
import { matching, wholeNumber } from "../values.ts";
import { addAgainCommands } from "./job-again.ts";
import { deleteLogs, printLocalLogs, printLogs, type LogFlags } from "./job-logs.ts";
import { ATTEMPT_COLUMNS, formatEvent, formatJob, JOB_COLUMNS } from "./job-views.ts";
import { clusterFor, jobIdIn, jsonOption, limitOption, printJson, printList, type JsonFlag } from "./shared.ts";

const KILL_WAIT_MS = 10_000;
const WAIT_PATIENCE_MS = 60_000;

interface LocalFlag {
  local?: boolean;
}

export function addJobCommands(job: Command, terminal: Terminal): void {
  const anywhere = (usage: string) =>
    job.command(usage).option("--local", "a job that ran on this machine, even if a cluster is set");
  const jobsFor = ({ local }: LocalFlag, options?: { patienceMs: number }): Jobs | LocalHistory =>
    local || !configuredTracker() ? new LocalHistory() : clusterFor(terminal, options).jobs;

  anywhere("list")
    .description("The jobs that you may see, newest first")
    .option("--user <name>", "only this user's")
    .option("--queue <name>", "only this queue's")
    .addOption(new Option("--state <state>", "only those in this state").argParser(stateOf))
    .option("--key <key>", "only the one with this key")
    .addOption(limitOption())
    .addOption(jsonOption())
    .action(async ({ json, local, ...filter }: JobFilter & JsonFlag & LocalFlag) =>
      printList(await jobsFor({ local }).list(filter), { json }, JOB_COLUMNS),
    );

  anywhere("show <job>")
    .description("A job's state, progress, counters and failures")
    .addOption(jsonOption())
    .action(async (id: string, flags: JsonFlag & LocalFlag) => {
      const details = await jobsFor(flags).get(jobIdIn(id));
      if (flags.json) printJson(details);
      else process.stdout.write(formatJob(details));
    });

  anywhere("wait <job>")
    .description("Wait for a job to end. The exit code is 0 only if it succeeded")
    .addOption(jsonOption())
    .action(async (id: string, flags: JsonFlag & LocalFlag) => {
      let stopProgress: (() => void) | undefined;
      let latest: JobStatus;
      const details = await jobsFor(flags, { patienceMs: WAIT_PATIENCE_MS })
        .wait(jobIdIn(id), {
          onProgress(now) {
            latest = now;
            stopProgress ??= showProgress(terminal, now.kind === "command" ? "tasks" : "map", () => latest);
          },
        })
        .finally(() => stopProgress?.());
      printFailures(details, terminal, { hints: details.kind === "mapreduce" ? PROPERTY_HINTS : {} });
      if (flags.json) printJson(details);
      else terminal.print(`${details.id} ${details.state}\n`);
      process.exitCode = Number(details.state !== "SUCCEEDED");
    });

  anywhere("kill <id...>")
    .description("Kill jobs, or single attempts, whose tasks then run again")
    .action(async (ids: string[], flags: LocalFlag) => {
      for (const id of ids) {
        if (isAttemptId(id)) {
          await clusterFor(terminal).jobs.killAttempt(id);
          terminal.print(`${id} is being killed.\n`);
        } else {
          const state = await jobsFor(flags).kill(jobIdIn(id), { waitMs: KILL_WAIT_MS });
          terminal.print(state === "PREP" || state === "RUNNING" ? `${id} is being killed.\n` : `${id} ${state}\n`);
        }
      }
    });

  job
    .command("fail <attempt>")
    .description("Stop an attempt, which uses up one of its task's tries")
    .action(async (id: string) => {
      if (!isAttemptId(id))
        throw badOption(`${excerpt(id)} is not an attempt's id.`, "`howdah job attempts JOB` shows them.");
      await clusterFor(terminal).jobs.failAttempt(id);
      terminal.print(`${id} is being stopped.\n`);
    });

  anywhere("logs <id>")
    .description("What a job's programs wrote, or one attempt's")
    .option("-f, --follow", "show every running task as it writes, until the job ends")
    .addOption(new Option("--stdout", "only stdout").conflicts("stderr"))
    .option("--stderr", "only stderr")
    .addOption(
      new Option("--delete", "delete the logs of a job that has ended, to free your quota").conflicts([
        "follow",
        "stdout",
        "stderr",
      ]),
    )
    .action(async (id: string, flags: LogFlags & LocalFlag) => {
      const jobs = jobsFor(flags);
      const [jobId, attempt] = isAttemptId(id) ? [jobOf(id), id] : [jobIdIn(id), undefined];
      if (flags.delete) return deleteLogs(jobs, attempt ?? jobId, terminal);
      if (jobs instanceof LocalHistory) return printLocalLogs(jobs.get(jobId), terminal);
      if (attempt && !(await jobs.attempts(jobId)).some((each) => each.id === attempt)) {
        throw refusal(
          "NOT_FOUND",
          `There is no attempt ${attempt}.`,
          `\`howdah job attempts ${jobId}\` shows them.`,
        );
      }
      return printLogs(jobs, jobId, attempt, flags, terminal);
    });

  addAgainCommands({ anywhere, jobsFor }, terminal);

  job
    .command("priority <job> <level>")
    .description("Change a job's priority to VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW")
    .action((id: string, level: string) => clusterFor(terminal).jobs.setPriority(jobIdIn(id), priorityOf(level)));

  job
    .command("why <job>")
    .description("Why a job waits or is slow")
    .addOption(jsonOption())
    .action(async (id: string, { json }: JsonFlag) => {
      const reasons = await clusterFor(terminal).jobs.why(jobIdIn(id));
      if (json) printJson(reasons);
      else process.stdout.write(reasons.map(({ text }) => `${oneLine(text)}\n`).join(""));
    });

  job
    .command("attempts <job>")
    .description("A job's attempts, in order of launch")
    .addOption(jsonOption())
    .action(async (id: string, flags: JsonFlag) =>
      printList(await clusterFor(terminal).jobs.attempts(jobIdIn(id)), flags, ATTEMPT_COLUMNS),
    );

  job
    .command("events <job>")
    .description("The ends of a job's maps and reduces, numbered from 0")
    .option("--from <n>", "start at this event", (text) => wholeNumber("--from", text, 0), 0)
    .option("-f, --follow", "go on until the job ends")
    .option("--json", "print one JSON object a line")
    .action(async (id: string, { json, ...options }: JsonFlag & { from: number; follow?: boolean }) => {
      for await (const event of clusterFor(terminal).jobs.events(jobIdIn(id), options)) {
        process.stdout.write(`${json ? JSON.stringify(event) : formatEvent(event)}\n`);
      }
    });
}

function stateOf(text: string): string {
  return matching(
    "--state",
    text.toUpperCase(),
    new RegExp(`^(${JOB_STATES.join("|")})$`),
    `one of ${JOB_STATES.join(", ")}`,
  );
}
