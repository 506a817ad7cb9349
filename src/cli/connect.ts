// Finds the cluster, or the local history, that a command works on.

import { connect, type Cluster, type ConnectOptions } from "../client/cluster/cluster.ts";
import { findConfiguredTracker } from "../client/login.ts";
import { badOptionError } from "../model/errors.ts";
import type { TrackerAccess } from "../system/env-file.ts";
import type { Terminal } from "../terminal/terminal.ts";

/** Long enough for a tracker to restart, and short enough that the user soon learns of a tracker that is down. */
export const COMMAND_RETRY_TIMEOUT_MS = 5000;

export function connectFromCli(terminal: Terminal, options: ConnectOptions = {}): Cluster {
  return connect({
    patienceMs: COMMAND_RETRY_TIMEOUT_MS,
    ...options,
    onDelay: (reason) => terminal.warn(`${reason} Trying again.`),
  });
}

export function requireTracker(): TrackerAccess {
  const access = findConfiguredTracker();
  if (access) return access;
  throw badOptionError(
    "This needs a cluster, and none is set.",
    "Run `howdah login URL`, or start one with `howdah up --dir DIR`. For a local job's page, run it with --report FILE.",
  );
}
