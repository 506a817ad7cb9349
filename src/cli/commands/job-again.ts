// Running a job, or one of its tasks, again.

import { Option, type Command } from "commander";
import type { Jobs } from "../../client/cluster/jobs.ts";
import { LocalHistory } from "../../local/history.ts";
import { replay } from "../../local/replay.ts";
import { jobIdsOf } from "../../client/specs/submit-options.ts";
import { badOption } from "../../model/errors.ts";
import { isAttemptId, type JobId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/spec.ts";
import { partsOf } from "../../model/steps.ts";
import { excerpt } from "../../util/text.ts";
import { restOf } from "../../client/specs/rerun.ts";
import { attached, runAttached, type RunFlags } from "../attach.ts";
import { formatFailure } from "../failures.ts";
import type { Terminal } from "../terminal.ts";
import { jobIdIn } from "./shared.ts";
import { wholeNumber } from "../values.ts";

export interface JobFinder {
  /** Adds a command that works on local jobs too. */
  anywhere: (usage: string) => Command;
  jobsFor: (flags: { local?: boolean }) => Jobs | LocalHistory;
}

const awaitedBy = (spec: JobSpec): JobId[] => [
  ...new Set([...spec.after, ...partsOf(spec).flatMap((part) => part.spec.after)]),
];

export function addAgainCommands({ anywhere, jobsFor }: JobFinder, terminal: Terminal): void {
  anywhere("rerun <job>")
    .description("Run the indexes or steps of a job that did not succeed, with its code and files as they are now")
    .option("--detach", "print the new job's id, and leave it to run")
    .option("--key <key>", "the same key gives the same job, never a second one")
    .option("--after <job>", "wait for that job, in place of those that the first run needed")
    .option("--scratch <dir>", "the disk for a local job's intermediate files")
    .option("--slots <n>", "how many of a local job's tasks run at a time")
    .action(async (id: string, { after, ...flags }: RunFlags & { after?: string }) => {
      const jobs = jobsFor(flags);
      const options = { key: flags.key, after: after === undefined ? undefined : jobIdsOf([after]) };
      let spec = await restOf(jobIdIn(id), jobs, options);
      // No tracker holds a local job back, so this process waits for the reruns that it needs.
      while (jobs instanceof LocalHistory && after === undefined && awaitedBy(spec).length > 0) {
        terminal.print(`Waiting for ${awaitedBy(spec).join(", ")}.\n`);
        for (const job of awaitedBy(spec)) await jobs.wait(job);
        spec = await restOf(jobIdIn(id), jobs, options);
      }
      process.exitCode = await runAttached(spec, flags, terminal);
    });

  anywhere("replay <attempt> [debugger...]")
    .description("Run one map or command on this machine as it ran before. The job's output is not touched")
    .option(
      "--debug",
      "open a shell in the task's folder, or run its program under the words after --, such as gdb --args",
    )
    .addOption(
      new Option("--inspect [port]", "have a TypeScript map wait for a debugger").preset("9229").conflicts("debug"),
    )
    .action(async (id: string, words: string[], flags: { local?: boolean; debug?: boolean; inspect?: string }) => {
      if (!isAttemptId(id))
        throw badOption(`${excerpt(id)} is not an attempt's id.`, "A job's failure names the attempt to replay.");
      const options = {
        debugger: flags.debug || words.length > 0 ? words : undefined,
        inspectPort: flags.inspect === undefined ? undefined : wholeNumber("--inspect", flags.inspect, 0, 65_535),
      };
      const { result, signalExitCode } = await attached(
        terminal,
        { warnings: [], isRemote: false },
        (watcher, interrupted) => replay(id, jobsFor(flags), { ...options, watcher, interrupted }),
      );
      if (result?.kind === "succeeded") terminal.print("This time it succeeded.\n");
      if (result?.kind === "failed")
        terminal.print(
          formatFailure(
            { ...result.failure, stderr: result.failure.code === "RUNNER_DIED" ? result.failure.stderr : "" },
            terminal,
          ),
        );
      process.exitCode =
        result?.kind === "failed" ? result.failure.exitCode || 1 : result === null ? 0 : (signalExitCode ?? 0);
    });
}
