// A small job mostly waits for Node to start twice: once for this process, and once for its runner. main.ts imports
// this file first, so that the runner starts while the rest of the command loads.

import { findConfiguredTracker } from "../client/login.ts";
import { prestartRunner } from "../worker/runners/runner-start.ts";
import { JOB_RUNNING_COMMANDS } from "./commands/job-running-commands.ts";

try {
  if (JOB_RUNNING_COMMANDS.has(process.argv[2] ?? "") && !findConfiguredTracker()) prestartRunner();
} catch {
  // The command meets the same error later, and reports it.
}
