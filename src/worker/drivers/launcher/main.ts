// The launcher process. It holds no buffers, so it starts programs for the runners that do. When the worker goes,
// however it goes, this ends all that its tasks have left.

import { jobTagOf, PROCESS_TAG } from "../../../model/ids.ts";
import type { Account } from "../../../protocol/messages.ts";
import { becomeAccount } from "../../../system/accounts.ts";
import { closeInheritedDescriptors } from "../../../system/processes/descriptors.ts";
import { OWN_MARKS } from "../../../system/processes/marks.ts";
import { Programs } from "../../../system/processes/programs.ts";
import { killGroup } from "../../../system/processes/trees.ts";
import type { FromLauncher, ToLauncher } from "./protocol.ts";
import { Strays } from "./strays.ts";

closeInheritedDescriptors();
if (process.argv[2]) becomeAccount(JSON.parse(process.argv[2]) as Account);

const send = (message: FromLauncher) => process.connected && process.send!(message, () => {});
const strays = new Strays(OWN_MARKS);
const programs = new Programs(
  (event) => {
    if (event.kind === "programStarted") strays.programStarted(event.program, event.pid);
    send(event);
  },
  (program) => strays.programReleased(program),
);
const guarded = new Set<number>();
/** The marks of each job's runners, by the job's tag. */
const jobs = new Map<string, string[]>();

process.on("message", (message: ToLauncher) => {
  switch (message.kind) {
    case "startProgram":
      noteJobOf(message.launch.environment[PROCESS_TAG]);
      if (process.connected) programs.start(message.program, message.launch);
      return;
    case "adoptProgram":
      noteJobOf(message.tag);
      return programs.adopt(message.program, message.pid, message.tag);
    case "releaseProgram":
      return programs.release(message.program);
    case "guard":
      return void guarded.add(message.pid);
    case "unguard":
      return void guarded.delete(message.pid);
    case "watchRunner":
      return noteJobOf(message.tag, message.marks);
    case "endTagged":
      return void endTagged(message.tag, message.marks);
  }
});

process.on("disconnect", () => {
  for (const pid of guarded) killGroup(pid);
  const endings = [...jobs].map(([tag, marks]) => programs.endTagged(tag, [...marks, ...OWN_MARKS]));
  void Promise.all(endings).then(() => process.exit(0));
});

function noteJobOf(tag: string | undefined, marks: string[] = []): void {
  if (!tag) return;
  const known = jobs.get(jobTagOf(tag));
  if (known) known.push(...marks);
  else jobs.set(jobTagOf(tag), marks);
}

async function endTagged(tag: string, marks: string[]): Promise<void> {
  await programs.endTagged(tag, marks);
  await strays.sweep();
  jobs.delete(tag);
  send({ kind: "taggedEnded", tag });
}
