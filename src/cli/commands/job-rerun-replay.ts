// Running a job, or one of its tasks, again.

import { Option, type Command } from "commander";
import type { Jobs } from "../../client/cluster/jobs.ts";
import { LocalHistory } from "../../local/history.ts";
import { replayAttempt } from "../../local/replay.ts";
import { parseJobIdLists } from "../../client/specs/common-options.ts";
import { badOptionError } from "../../model/errors.ts";
import { isAttemptId, type JobId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/spec.ts";
import { listRunnableSpecs } from "../../model/pipeline-steps.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { buildRerunJobSpec } from "../../client/specs/rerun.ts";
import { withTerminalAttached, runAttached, type RunJobFlags } from "../attach.ts";
import { formatFailure } from "../output/failures.ts";
import type { Terminal } from "../output/terminal.ts";
import { parseJobIdArgument } from "../command-helpers.ts";
import { parseIntegerOption } from "../options/value-parsers.ts";

export interface JobCommandContext {
  /** Adds a command that works on local jobs too. */
  addLocalOrClusterCommand: (usage: string) => Command;
  selectJobSource: (flags: { local?: boolean }) => Jobs | LocalHistory;
}

const listDependencies = (spec: JobSpec): JobId[] => [
  ...new Set([...spec.after, ...listRunnableSpecs(spec).flatMap((part) => part.spec.after)]),
];

export function addRerunAndReplayCommands(
  { addLocalOrClusterCommand, selectJobSource }: JobCommandContext,
  terminal: Terminal,
): void {
  addLocalOrClusterCommand("rerun <job>")
    .description("Run the indexes or steps of a job that did not succeed, with its code and files as they are now")
    .option("--detach", "print the new job's id, and leave it to run")
    .option("--key <key>", "the same key gives the same job, never a second one")
    .option("--after <job>", "wait for that job, in place of those that the first run needed")
    .option("--scratch <dir>", "the disk for a local job's intermediate files")
    .option("--slots <n>", "how many of a local job's tasks run at a time")
    .action(async (id: string, { after, ...flags }: RunJobFlags & { after?: string }) => {
      const jobs = selectJobSource(flags);
      const options = { key: flags.key, after: after === undefined ? undefined : parseJobIdLists([after]) };
      let spec = await buildRerunJobSpec(parseJobIdArgument(id), jobs, options);
      // No tracker holds a local job back, so this process waits for the reruns that it needs.
      while (jobs instanceof LocalHistory && after === undefined && listDependencies(spec).length > 0) {
        terminal.print(`Waiting for ${listDependencies(spec).join(", ")}.\n`);
        for (const job of listDependencies(spec)) await jobs.wait(job);
        spec = await buildRerunJobSpec(parseJobIdArgument(id), jobs, options);
      }
      process.exitCode = await runAttached(spec, flags, terminal);
    });

  addLocalOrClusterCommand("replay <attempt> [debugger...]")
    .description("Run one map or command on this machine as it ran before. The job's output is not touched")
    .option(
      "--debug",
      "open a shell in the task's folder, or run its program under the words after --, such as gdb --args",
    )
    .addOption(
      new Option("--inspect [port]", "have a TypeScript map wait for a debugger").preset("9229").conflicts("debug"),
    )
    .action(
      async (id: string, debuggerArgs: string[], flags: { local?: boolean; debug?: boolean; inspect?: string }) => {
        if (!isAttemptId(id))
          throw badOptionError(
            `${quoteExcerpt(id)} is not an attempt's id.`,
            "A job's failure names the attempt to replay.",
          );
        const options = {
          debugger: flags.debug || debuggerArgs.length > 0 ? debuggerArgs : undefined,
          inspectPort:
            flags.inspect === undefined ? undefined : parseIntegerOption("--inspect", flags.inspect, 0, 65_535),
        };
        const { result, signalExitCode } = await withTerminalAttached(
          terminal,
          { warnings: [], isRemote: false },
          (watcher, interrupted) => replayAttempt(id, selectJobSource(flags), { ...options, watcher, interrupted }),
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
      },
    );
}
