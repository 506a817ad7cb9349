// A mark identifies the descendants of a runner or a launcher, even a daemon that has left its session and replaced its
// environment. It is a large random value for the soft limit on file locks: every process inherits that limit, /proc
// shows it, and Linux has not enforced it since 2.4.

import { existsSync } from "node:fs";

const MARK_VARIABLE = "HOWDAH_PROCESS_MARK";
const MIN_MARK = 2 ** 52;
/** A shell sets the limit, because Node cannot. The option for file locks is -x in bash and BusyBox, and -w in dash. */
const SET_LIMIT_SCRIPT = `{ ulimit -S -x "$${MARK_VARIABLE}" || ulimit -S -w "$${MARK_VARIABLE}"; } 2>/dev/null; exec "$@"`;

/** The mark of this process, or none if it was started without one. */
export const OWN_PROCESS_MARKS: string[] = process.env[MARK_VARIABLE] ? [process.env[MARK_VARIABLE]] : [];

export interface MarkedCommand {
  file: string;
  args: string[];
  env: Record<string, string>;
  /** One mark, or none on a system where marks cannot be set. */
  marks: string[];
}

/** How to start Node with a new mark. If the limit cannot be set, no process has that mark. */
export function buildMarkedNodeCommand(args: string[], env: Record<string, string>): MarkedCommand {
  if (process.platform !== "linux" || !existsSync("/bin/sh"))
    return { file: process.execPath, args, env, marks: [] };
  const mark = String(MIN_MARK + Math.floor(Math.random() * MIN_MARK));
  return {
    file: "/bin/sh",
    args: ["-c", SET_LIMIT_SCRIPT, "sh", process.execPath, ...args],
    env: { ...env, [MARK_VARIABLE]: mark },
    marks: [mark],
  };
}
