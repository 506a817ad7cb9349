import { defineGroup } from "../../parser/command.ts";
import { attempts } from "./attempts.ts";
import { events } from "./events.ts";
import { fail } from "./fail.ts";
import { kill } from "./kill.ts";
import { list } from "./list.ts";
import { logs } from "./logs.ts";
import { priority } from "./priority.ts";
import { replay } from "./replay.ts";
import { report } from "./report.ts";
import { rerun } from "./rerun.ts";
import { show } from "./show.ts";
import { wait } from "./wait.ts";
import { why } from "./why.ts";

export const job = defineGroup("Lists, shows, waits for, kills and reruns jobs, and prints their logs.", {
  list,
  show,
  wait,
  why,
  logs,
  attempts,
  events,
  report,
  priority,
  kill,
  fail,
  rerun,
  replay,
});
