// Queues, workers, pools and settings.

import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { fetchWorkerUsage } from "../../client/cluster/worker-usage.ts";
import { findConfiguredTracker } from "../../client/login.ts";
import { formatSize } from "../../util/units.ts";
import type { Resources } from "../../model/spec.ts";
import { escapeControls, type Terminal } from "../output/terminal.ts";
import {
  connectFromCli,
  jsonOption,
  formatIsoAsLocalTime,
  COMMAND_RETRY_TIMEOUT_MS,
  printTableOrJson,
  type SharedCommandGroups,
  type JsonFlag,
} from "../command-helpers.ts";

const DRAIN_POLL_MS = 500;

const formatExtraResources = ({ cpus: _slots, memory: _shown, ...others }: Resources) =>
  Object.entries(others)
    .map((pair) => pair.join("="))
    .join(",");

export function addClusterCommands(
  program: Command,
  { worker, tracker }: SharedCommandGroups,
  terminal: Terminal,
): void {
  const cluster = () => connectFromCli(terminal);
  const queue = program.command("queue").description("List, stop and start queues");

  queue
    .command("list")
    .description("The queues, with their jobs and tasks")
    .addOption(jsonOption())
    .action(async (flags: JsonFlag) =>
      printTableOrJson(await cluster().queues.list(), flags, {
        NAME: ({ name }) => name,
        STATE: ({ state }) => state,
        WEIGHT: ({ weight }) => weight,
        "JOBS WAITING": ({ waitingJobs }) => waitingJobs,
        "JOBS RUNNING": ({ runningJobs }) => runningJobs,
        "TASKS WAITING": ({ waitingTasks }) => waitingTasks,
        "TASKS RUNNING": ({ runningTasks }) => runningTasks,
        SUBMIT: ({ submit }) => submit.join(","),
        ADMINISTER: ({ administer }) => administer.join(","),
      }),
    );
  queue
    .command("stop <name>")
    .description("Refuse new jobs. Those in the queue run on")
    .action((name: string) => cluster().queues.stop(name));
  queue
    .command("start <name>")
    .description("Take new jobs again")
    .action((name: string) => cluster().queues.start(name));

  worker
    .command("list")
    .description("The workers, and how many of their slots and GPUs are in use")
    .addOption(jsonOption())
    .action(async (flags: JsonFlag) => {
      const workers = await cluster().workers.list();
      const usedByWorker = flags.json
        ? null
        : await fetchWorkerUsage(findConfiguredTracker()!, { patienceMs: COMMAND_RETRY_TIMEOUT_MS });
      printTableOrJson(workers, flags, {
        NAME: ({ name }) => name,
        STATE: ({ state }) => state,
        TASKS: ({ runningTasks, slots }) => `${runningTasks}/${slots}`,
        MEMORY: ({ memoryBytes }) => formatSize(memoryBytes),
        OTHER: ({ resources }) => formatExtraResources(resources),
        RACK: ({ rack }) => rack,
        ADDRESS: ({ url }) => url,
        TROUBLE: ({ trouble }) => trouble,
        USED: ({ name }) => formatExtraResources(usedByWorker?.get(name) ?? {}),
      });
    });
  worker
    .command("drain <name>")
    .description("Give a worker no new work. It is DRAINED, and safe to stop, once no job needs it")
    .option("--wait", "return only then")
    .action(async (name: string, { wait }: { wait?: boolean }) => {
      const { workers } = cluster();
      let { state } = await workers.drain(name);
      while (wait && (state === "DRAINING" || state === "DISCONNECTED")) {
        await sleep(DRAIN_POLL_MS);
        state = (await workers.list()).find((each) => each.name === name)?.state ?? "LOST";
      }
      terminal.print(`${name} ${state}\n`);
    });
  worker
    .command("resume <name>")
    .description("Give a drained worker work again")
    .action(async (name: string) => terminal.print(`${name} ${(await cluster().workers.resume(name)).state}\n`));

  program
    .command("pool")
    .description("List the pools, which start workers on Slurm or Kubernetes")
    .command("list")
    .description("The pools, with their workers, and why any wait or fail")
    .addOption(jsonOption())
    .action(async (flags: JsonFlag) => {
      const pools = await cluster().pools.list();
      printTableOrJson(pools, flags, {
        NAME: ({ name }) => name,
        KIND: ({ kind }) => kind,
        QUEUED: ({ workers }) => workers.queued,
        STARTING: ({ workers }) => workers.starting,
        ACTIVE: ({ workers }) => workers.active,
        LEAVING: ({ workers }) => workers.leaving,
        MIN: ({ minWorkers }) => minWorkers,
        MAX: ({ maxWorkers }) => maxWorkers,
        "NEXT TRY": ({ retryAt }) => formatIsoAsLocalTime(retryAt),
      });
      for (const { name, waitingFor, problem } of flags.json ? [] : pools) {
        if (waitingFor) process.stdout.write(`\n${name} waits: ${escapeControls(waitingFor)}\n`);
        if (problem) process.stdout.write(`\n${name} is failing: ${escapeControls(problem)}\n`);
      }
    });

  tracker
    .command("reload")
    .description("Read the settings file now, and say what is wrong with it if anything is")
    .action(async () => {
      await cluster().reloadSettings();
      terminal.print("The settings are in force.\n");
    });
}
