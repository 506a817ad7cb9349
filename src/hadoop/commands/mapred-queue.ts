// `mapred queue`, and `hadoop queue`.

import { QUEUE_OPTIONS } from "../streaming/command-tables.ts";
import type { QueueInfo } from "../../protocol/api.ts";
import { userName } from "../../system/user.ts";
import { passes } from "../../model/acl.ts";
import { oneLine, type Terminal } from "../../cli/terminal.ts";
import { jobTable } from "./mapred-job.ts";
import { print } from "./printing.ts";
import { Place, UNFINISHED, usageError, withoutGenericOptions } from "./shared.ts";

type Queue = Pick<QueueInfo, "name" | "state" | "submit" | "administer"> & { scheduling: string };

const LOCAL_QUEUE: Queue = {
  name: "default",
  state: "RUNNING",
  submit: ["*"],
  administer: ["*"],
  scheduling: "Jobs run on this machine",
};

export async function mapredQueue(given: string[], terminal: Terminal): Promise<number> {
  const words = withoutGenericOptions(given);
  if (!/^(-list|-showacls|-info \S+( -showJobs)?)$/.test(words.join(" ")))
    throw usageError("mapred queue", QUEUE_OPTIONS);
  const [[option, name = "", showJobs], place] = [words, new Place(terminal)];
  const queues = place.isLocal ? [LOCAL_QUEUE] : (await place.cluster.queues.list()).map(withScheduling);
  if (option === "-list") return print(...queues.flatMap(describe));

  if (option === "-info") {
    const queue = queues.find((each) => each.name === name) ?? queues.find((each) => `root.${each.name}` === name);
    if (!queue) return print(`Queue "${oneLine(name)}" does not exist.`);
    return print(
      ...describe(queue),
      ...(showJobs ? [jobTable(await place.find({ states: UNFINISHED }, queue.name))] : []),
    );
  }

  const user = place.isLocal
    ? { name: userName(), isAdministrator: true, groups: [], osUser: null }
    : await place.cluster.users.me();
  const rows = queues.map((queue) => {
    const rights = [
      passes(user, queue.administer) && "ADMINISTER_QUEUE",
      passes(user, queue.submit) && "SUBMIT_APPLICATIONS",
    ];
    return `${queue.name}  ${rights.filter(Boolean).join(",")}`;
  });
  return print(`Queue acls for user :  ${user.name}`, "", "Queue  Operations", "=".repeat(21), ...rows);
}

function withScheduling(queue: QueueInfo): Queue {
  const { weight, runningJobs, waitingJobs, runningTasks, waitingTasks } = queue;
  const jobs = `RunningJobs: ${runningJobs}, WaitingJobs: ${waitingJobs}`;
  return {
    ...queue,
    scheduling: `Weight: ${weight}, ${jobs}, RunningTasks: ${runningTasks}, WaitingTasks: ${waitingTasks}`,
  };
}

function describe({ name, state, scheduling }: Queue): string[] {
  return [
    "=".repeat(22),
    `Queue Name : ${name} `,
    `Queue State : ${state.toLowerCase()} `,
    `Scheduling Info : ${scheduling} `,
  ];
}
