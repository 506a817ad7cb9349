// `mapred queue`, and `hadoop queue`.

import { MAPRED_QUEUE_OPTIONS } from "./command-tables.ts";
import type { QueueInfo } from "../../protocol/api.ts";
import { currentUserName } from "../../system/user.ts";
import { isAllowedByAcl } from "../../model/acl.ts";
import { escapeControls, type Terminal } from "../../terminal/terminal.ts";
import { formatJobTable } from "./mapred-job.ts";
import { printLines } from "./printing.ts";
import { withoutGenericOptions } from "../options/generic-options.ts";
import { hadoopUsageError } from "../options/synopsis.ts";
import { HadoopBackend, ACTIVE_APPLICATION_STATES } from "./backend.ts";

type QueueRow = Pick<QueueInfo, "name" | "state" | "submit" | "administer"> & { scheduling: string };

const LOCAL_QUEUE: QueueRow = {
  name: "default",
  state: "RUNNING",
  submit: ["*"],
  administer: ["*"],
  scheduling: "Jobs run on this machine",
};

export async function mapredQueue(given: string[], terminal: Terminal): Promise<number> {
  const words = withoutGenericOptions(given);
  if (!/^(-list|-showacls|-info \S+( -showJobs)?)$/.test(words.join(" ")))
    throw hadoopUsageError("mapred queue", MAPRED_QUEUE_OPTIONS);
  const [option, name = "", showJobs] = words;
  const backend = await HadoopBackend.open(terminal);
  const queues = await listQueueRows(backend);
  if (option === "-list") return printLines(...queues.flatMap(formatQueue));

  if (option === "-showacls") return printQueueRights(backend, queues);

  // YARN's schedulers put `root.` before the name of a queue.
  const queue = queues.find((each) => each.name === name) ?? queues.find((each) => `root.${each.name}` === name);
  if (!queue) return printLines(`Queue "${escapeControls(name)}" does not exist.`);
  const lines = formatQueue(queue);
  if (showJobs)
    lines.push(formatJobTable(await backend.findJobs({ states: ACTIVE_APPLICATION_STATES }, queue.name)));
  return printLines(...lines);
}

export async function listQueueRows(backend: HadoopBackend): Promise<QueueRow[]> {
  return backend.isLocal ? [LOCAL_QUEUE] : (await backend.cluster.queues.list()).map(toQueueRow);
}

/** Returns what this user may do in each queue, under YARN's names. */
export async function listQueueRights(
  backend: HadoopBackend,
  queues: QueueRow[],
): Promise<{ userName: string; rightsByQueue: Map<string, string[]> }> {
  const user = backend.isLocal
    ? { name: currentUserName(), isAdministrator: true, groups: [], osUser: null }
    : await backend.cluster.users.me();
  const entries = queues.map((queue): [string, string[]] => {
    const rights = [
      isAllowedByAcl(user, queue.administer) && "ADMINISTER_QUEUE",
      isAllowedByAcl(user, queue.submit) && "SUBMIT_APPLICATIONS",
    ];
    return [queue.name, rights.filter((right) => right !== false)];
  });
  return { userName: user.name, rightsByQueue: new Map(entries) };
}

async function printQueueRights(backend: HadoopBackend, queues: QueueRow[]): Promise<number> {
  const { userName, rightsByQueue } = await listQueueRights(backend, queues);
  const rows = [...rightsByQueue].map(([queue, rights]) => `${queue}  ${rights.join(",")}`);
  return printLines(`Queue acls for user :  ${userName}`, "", "Queue  Operations", "=".repeat(21), ...rows);
}

function toQueueRow(queue: QueueInfo): QueueRow {
  const { weight, runningJobs, waitingJobs, runningTasks, waitingTasks } = queue;
  const jobs = `RunningJobs: ${runningJobs}, WaitingJobs: ${waitingJobs}`;
  return {
    ...queue,
    scheduling: `Weight: ${weight}, ${jobs}, RunningTasks: ${runningTasks}, WaitingTasks: ${waitingTasks}`,
  };
}

function formatQueue({ name, state, scheduling }: QueueRow): string[] {
  return [
    "=".repeat(22),
    `Queue Name : ${name} `,
    `Queue State : ${state.toLowerCase()} `,
    `Scheduling Info : ${scheduling} `,
  ];
}
