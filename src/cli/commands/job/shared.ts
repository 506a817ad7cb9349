// What the `howdah job` commands that also work on local jobs share.

import { connectFromCli } from "../../connect.ts";
import type { OptionSpec } from "../../parser/options.ts";
import type { Jobs } from "../../../client/cluster/jobs.ts";
import { findConfiguredTracker } from "../../../client/login.ts";
import { LocalHistory } from "../../../local/history.ts";
import type { Terminal } from "../../../terminal/terminal.ts";

export const LOCAL_OPTION = {
  description: "Works on the jobs that ran on this machine, even if a cluster is set.",
} as const satisfies OptionSpec;

export function selectJobSource(
  { local }: { local?: boolean },
  terminal: Terminal,
  options?: { patienceMs: number },
): Jobs | LocalHistory {
  return local || !findConfiguredTracker() ? new LocalHistory() : connectFromCli(terminal, options).jobs;
}
