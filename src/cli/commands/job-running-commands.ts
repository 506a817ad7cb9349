import type { Command } from "../parser/command.ts";

/** Loads a command's module. Commands load on demand, so that none waits for the code of another. */
export type CommandLoader = () => Promise<Command>;

/** The commands that run a job. They are listed apart because they alone are in the main bundle. */
export const JOB_RUNNING_COMMANDS = new Map<string, CommandLoader>([
  ["run", async () => (await import("./run.ts")).run],
  ["streaming", async () => (await import("./streaming.ts")).streaming],
  ["exec", async () => (await import("./exec.ts")).exec],
]);
