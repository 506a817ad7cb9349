// A small job mostly waits for Node to start twice: for this process, and for its runner. This is imported first, so
// that the runner starts while the rest of the command loads.

import { findConfiguredTracker } from "../client/login.ts";
import { prestartRunner } from "../worker/runners/runner-start.ts";

try {
  if (["streaming", "exec", "run"].includes(process.argv[2]!) && !findConfiguredTracker()) prestartRunner();
} catch {
  // The command itself says what is wrong.
}
