import { Option, type Command } from "commander";
import type { Jobs } from "../../client/cluster/jobs.ts";
import { LocalHistory } from "../../local/history.ts";
import { findConfiguredTracker } from "../../client/login.ts";
import { parsePriorityOption } from "../../client/specs/common-options.ts";
import { PROPERTY_HINTS } from "../../hadoop/streaming/job-outcome.ts";
import type { JobFilter } from "../../protocol/api.ts";
import { badOptionError, howdahError } from "../../model/errors.ts";
import { isAttemptId, jobIdOfAttempt } from "../../model/ids.ts";
import { JOB_STATES, type JobStatus } from "../../model/job-status.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { printFailures } from "../output/failures.ts";
import { showProgress } from "../output/progress.ts";
import { escapeControls, type Terminal } from "../output/terminal.ts";
import { checkOptionPattern, parseIntegerOption } from "../options/value-parsers.ts";
import { addRerunAndReplayCommands } from "./job-rerun-replay.ts";
import { deleteLogs, printLocalLogs, printLogs, type LogFlags } from "./job-logs.ts";
import { ATTEMPT_COLUMNS, formatCompletionEvent, formatJobDetails, JOB_COLUMNS } from "../output/job-format.ts";
import {
  connectFromCli,
  parseJobIdArgument,
  jsonOption,
  limitOption,
  printJson,
  printTableOrJson,
  type JsonFlag,
} from "../command-helpers.ts";

const KILL_WAIT_MS = 10_000;
const WAIT_RETRY_TIMEOUT_MS = 60_000;

interface LocalFlag {
  local?: boolean;
}

export function addJobCommands(job: Command, terminal: Terminal): void {
  const addLocalOrClusterCommand = (usage: string) =>
    job.command(usage).option("--local", "a job that ran on this machine, even if a cluster is set");
  const selectJobSource = ({ local }: LocalFlag, options?: { patienceMs: number }): Jobs | LocalHistory =>
    local || !findConfiguredTracker() ? new LocalHistory() : connectFromCli(terminal, options).jobs;

  addLocalOrClusterCommand("list")
    .description("The jobs that you may see, newest first")
    .option("--user <name>", "only this user's")
    .option("--queue <name>", "only this queue's")
    .addOption(new Option("--state <state>", "only those in this state").argParser(parseStateOption))
    .option("--key <key>", "only the one with this key")
    .addOption(limitOption())
    .addOption(jsonOption())
    .action(async ({ json, local, ...filter }: JobFilter & JsonFlag & LocalFlag) =>
      printTableOrJson(await selectJobSource({ local }).list(filter), { json }, JOB_COLUMNS),
    );

  addLocalOrClusterCommand("show <job>")
    .description("A job's state, progress, counters and failures")
    .addOption(jsonOption())
    .action(async (id: string, flags: JsonFlag & LocalFlag) => {
      const details = await selectJobSource(flags).get(parseJobIdArgument(id));
      if (flags.json) printJson(details);
      else process.stdout.write(formatJobDetails(details));
    });

  addLocalOrClusterCommand("wait <job>")
    .description("Wait for a job to end. The exit code is 0 only if it succeeded")
    .addOption(jsonOption())
    .action(async (id: string, flags: JsonFlag & LocalFlag) => {
      let stopProgress: (() => void) | undefined;
      let latest: JobStatus;
      const details = await selectJobSource(flags, { patienceMs: WAIT_RETRY_TIMEOUT_MS })
        .wait(parseJobIdArgument(id), {
          onProgress(now) {
            latest = now;
            stopProgress ??= showProgress(
              terminal,
              traitsOf(now).mapTaskNoun === "task" ? "tasks" : "map",
              () => latest,
            );
          },
        })
        .finally(() => stopProgress?.());
      printFailures(details, terminal, { hints: traitsOf(details).followsHadoopConventions ? PROPERTY_HINTS : {} });
      if (flags.json) printJson(details);
      else terminal.print(`${details.id} ${details.state}\n`);
      process.exitCode = Number(details.state !== "SUCCEEDED");
    });

  addLocalOrClusterCommand("kill <id...>")
    .description("Kill jobs, or single attempts, whose tasks then run again")
    .action(async (ids: string[], flags: LocalFlag) => {
      for (const id of ids) {
        if (isAttemptId(id)) {
          await connectFromCli(terminal).jobs.killAttempt(id);
          terminal.print(`${id} is being killed.\n`);
        } else {
          const state = await selectJobSource(flags).kill(parseJobIdArgument(id), { waitMs: KILL_WAIT_MS });
          terminal.print(state === "PREP" || state === "RUNNING" ? `${id} is being killed.\n` : `${id} ${state}\n`);
        }
      }
    });

  job
    .command("fail <attempt>")
    .description("Stop an attempt, which uses up one of its task's tries")
    .action(async (id: string) => {
      if (!isAttemptId(id))
        throw badOptionError(
          `${quoteExcerpt(id)} is not an attempt's id.`,
          "`howdah job attempts JOB` shows them.",
        );
      await connectFromCli(terminal).jobs.failAttempt(id);
      terminal.print(`${id} is being stopped.\n`);
    });

  addLocalOrClusterCommand("logs <id>")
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
      const jobs = selectJobSource(flags);
      const [jobId, attempt] = isAttemptId(id) ? [jobIdOfAttempt(id), id] : [parseJobIdArgument(id), undefined];
      if (flags.delete) return deleteLogs(jobs, attempt ?? jobId, terminal);
      if (jobs instanceof LocalHistory) return printLocalLogs(jobs.get(jobId), terminal);
      if (attempt && !(await jobs.attempts(jobId)).some((each) => each.id === attempt)) {
        throw howdahError(
          "NOT_FOUND",
          `There is no attempt ${attempt}.`,
          `\`howdah job attempts ${jobId}\` shows them.`,
        );
      }
      return printLogs(jobs, jobId, attempt, flags, terminal);
    });

  addRerunAndReplayCommands({ addLocalOrClusterCommand, selectJobSource }, terminal);

  job
    .command("priority <job> <level>")
    .description("Change a job's priority to VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW")
    .action((id: string, level: string) =>
      connectFromCli(terminal).jobs.setPriority(parseJobIdArgument(id), parsePriorityOption(level)),
    );

  job
    .command("why <job>")
    .description("Why a job waits or is slow")
    .addOption(jsonOption())
    .action(async (id: string, { json }: JsonFlag) => {
      const reasons = await connectFromCli(terminal).jobs.why(parseJobIdArgument(id));
      if (json) printJson(reasons);
      else process.stdout.write(reasons.map(({ text }) => `${escapeControls(text)}\n`).join(""));
    });

  job
    .command("attempts <job>")
    .description("A job's attempts, in order of launch")
    .addOption(jsonOption())
    .action(async (id: string, flags: JsonFlag) =>
      printTableOrJson(
        await connectFromCli(terminal).jobs.attempts(parseJobIdArgument(id)),
        flags,
        ATTEMPT_COLUMNS,
      ),
    );

  job
    .command("events <job>")
    .description("The ends of a job's maps and reduces, numbered from 0")
    .option("--from <n>", "start at this event", (text) => parseIntegerOption("--from", text, 0), 0)
    .option("-f, --follow", "go on until the job ends")
    .option("--json", "print one JSON object a line")
    .action(async (id: string, { json, ...options }: JsonFlag & { from: number; follow?: boolean }) => {
      for await (const event of connectFromCli(terminal).jobs.events(parseJobIdArgument(id), options)) {
        process.stdout.write(`${json ? JSON.stringify(event) : formatCompletionEvent(event)}\n`);
      }
    });
}

function parseStateOption(text: string): string {
  return checkOptionPattern(
    "--state",
    text.toUpperCase(),
    new RegExp(`^(${JOB_STATES.join("|")})$`),
    `one of ${JOB_STATES.join(", ")}`,
  );
}
