// The launcher process. It holds no buffers and so forks quickly, and it starts programs for the runners that do hold
// buffers. When the worker ends, for whatever reason, the launcher kills all that the worker's tasks have left.

import { jobProcessTagOf } from "../../model/ids.ts";
import type { OsAccount, ProgramLaunch } from "../../protocol/messages.ts";
import { switchToAccount } from "../../system/accounts.ts";
import { createTaskDriver } from "../../system/drivers/create-driver.ts";
import type { ProgramHandle, TaskSelector } from "../../system/drivers/task-driver.ts";
import { closeInheritedDescriptors } from "../../system/processes/descriptors.ts";
import { OWN_PROCESS_MARKS } from "../../system/processes/marks.ts";
import { killProcessGroup } from "../../system/processes/trees.ts";
import { OrphanReaper } from "./orphan-reaper.ts";
import type { LauncherToWorkerMessage, WorkerToLauncherMessage } from "./protocol.ts";

closeInheritedDescriptors();
if (process.argv[2]) switchToAccount(JSON.parse(process.argv[2]) as OsAccount);

const driver = createTaskDriver();
const orphanReaper = new OrphanReaper(OWN_PROCESS_MARKS);
/** The programs that have not been released, by their ids. */
const programs = new Map<string, { tag: string; handle: ProgramHandle }>();
const guardedPids = new Set<number>();
/** The marks of each job's runners, by the job's tag. See system/processes/marks.ts. */
const marksByJobTag = new Map<string, string[]>();

process.on("message", (message: WorkerToLauncherMessage) => {
  switch (message.kind) {
    case "startProgram":
      startProgram(message.program, message.launch);
      break;
    case "adoptProgram":
      trackJob(message.tag);
      programs.set(message.program, { tag: message.tag, handle: driver.adopt(message.tag, message.pid) });
      break;
    case "releaseProgram":
      releaseProgram(message.program);
      break;
    case "terminateTask":
      driver.terminate(message, message.graceMs);
      break;
    case "guard":
      guardedPids.add(message.pid);
      break;
    case "unguard":
      guardedPids.delete(message.pid);
      break;
    case "watchRunner":
      trackJob(message.tag, message.marks);
      break;
    case "killTasks":
      void killTasks(message);
      break;
  }
});

process.on("disconnect", () => {
  for (const pid of guardedPids) killProcessGroup(pid);
  const kills = [...marksByJobTag].map(([tag, marks]) =>
    driver.kill({ tag, marks: [...marks, ...OWN_PROCESS_MARKS] }),
  );
  void Promise.all(kills).then(() => process.exit(0));
});

function send(message: LauncherToWorkerMessage): void {
  if (process.connected) process.send!(message, () => {});
}

function startProgram(program: string, launch: ProgramLaunch): void {
  trackJob(launch.tag);
  if (!process.connected) return;
  const handle = driver.start(launch, (event) => {
    if (event.kind === "started") orphanReaper.programStarted(program, event.pid);
    send({ kind: "programEvent", program, event });
  });
  programs.set(program, { tag: launch.tag, handle });
}

function releaseProgram(program: string): void {
  programs.get(program)?.handle.release();
  programs.delete(program);
  orphanReaper.programReleased(program);
}

/** Remembers a job, so that its processes are killed if the worker dies. */
function trackJob(tag: string, marks: string[] = []): void {
  const jobTag = jobProcessTagOf(tag);
  if (!jobTag) return;
  const knownMarks = marksByJobTag.get(jobTag);
  if (knownMarks) knownMarks.push(...marks);
  else marksByJobTag.set(jobTag, marks);
}

async function killTasks(tasks: TaskSelector): Promise<void> {
  const killing = driver.kill(tasks);
  for (const [program, { tag }] of programs) if (tag.startsWith(tasks.tag)) releaseProgram(program);
  await killing;
  await orphanReaper.sweep();
  marksByJobTag.delete(tasks.tag);
  send({ kind: "tasksKilled", tag: tasks.tag });
}
