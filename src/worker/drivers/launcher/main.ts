// The launcher process. It holds no buffers, so it starts programs for the runners that do. When the worker goes,
// however it goes, this ends all that its tasks have left.

import { jobProcessTagOf, PROCESS_TAG_VARIABLE } from "../../../model/ids.ts";
import type { OsAccount } from "../../../protocol/messages.ts";
import { switchToAccount } from "../../../system/accounts.ts";
import { closeInheritedDescriptors } from "../../../system/processes/descriptors.ts";
import { OWN_PROCESS_MARKS } from "../../../system/processes/marks.ts";
import { ProgramManager } from "../../../system/processes/program-manager.ts";
import { killProcessGroup } from "../../../system/processes/trees.ts";
import type { LauncherToWorkerMessage, WorkerToLauncherMessage } from "./protocol.ts";
import { OrphanReaper } from "./orphan-reaper.ts";

closeInheritedDescriptors();
if (process.argv[2]) switchToAccount(JSON.parse(process.argv[2]) as OsAccount);

const send = (message: LauncherToWorkerMessage) => process.connected && process.send!(message, () => {});
const orphanReaper = new OrphanReaper(OWN_PROCESS_MARKS);
const programs = new ProgramManager(
  (event) => {
    if (event.kind === "programStarted") orphanReaper.programStarted(event.program, event.pid);
    send(event);
  },
  (program) => orphanReaper.programReleased(program),
);
const guardedPids = new Set<number>();
/** The marks of each job's runners, by the job's tag. */
const marksByJobTag = new Map<string, string[]>();

process.on("message", (message: WorkerToLauncherMessage) => {
  switch (message.kind) {
    case "startProgram":
      trackJob(message.launch.environment[PROCESS_TAG_VARIABLE]);
      if (process.connected) programs.start(message.program, message.launch);
      return;
    case "adoptProgram":
      trackJob(message.tag);
      return programs.adopt(message.program, message.pid, message.tag);
    case "releaseProgram":
      return programs.release(message.program);
    case "guard":
      return void guardedPids.add(message.pid);
    case "unguard":
      return void guardedPids.delete(message.pid);
    case "watchRunner":
      return trackJob(message.tag, message.marks);
    case "endTagged":
      return void killTagged(message.tag, message.marks);
  }
});

process.on("disconnect", () => {
  for (const pid of guardedPids) killProcessGroup(pid);
  const kills = [...marksByJobTag].map(([tag, marks]) =>
    programs.killTagged(tag, [...marks, ...OWN_PROCESS_MARKS]),
  );
  void Promise.all(kills).then(() => process.exit(0));
});

function trackJob(tag: string | undefined, marks: string[] = []): void {
  if (!tag) return;
  const known = marksByJobTag.get(jobProcessTagOf(tag));
  if (known) known.push(...marks);
  else marksByJobTag.set(jobProcessTagOf(tag), marks);
}

async function killTagged(tag: string, marks: string[]): Promise<void> {
  await programs.killTagged(tag, marks);
  await orphanReaper.sweep();
  marksByJobTag.delete(tag);
  send({ kind: "taggedEnded", tag });
}
