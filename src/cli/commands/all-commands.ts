import { JOB_RUNNING_COMMANDS, type CommandLoader } from "./job-running-commands.ts";

/** Every command of `howdah`, under the headings of the help and of docs/reference/commands.md. */
export const COMMANDS_BY_SECTION: Record<string, Record<string, CommandLoader>> = {
  "Run jobs": {
    ...Object.fromEntries(JOB_RUNNING_COMMANDS),
    init: async () => (await import("./init.ts")).init,
  },
  "Work with jobs and files": {
    job: async () => (await import("./job/index.ts")).job,
    cache: async () => (await import("./cache/index.ts")).cache,
    fs: async () => (await import("./fs.ts")).fs,
    "hadoop-home": async () => (await import("./hadoop-home.ts")).hadoopHome,
  },
  "Use a cluster": {
    login: async () => (await import("./login.ts")).login,
    logout: async () => (await import("./logout.ts")).logout,
    ui: async () => (await import("./ui.ts")).ui,
  },
  "Run a cluster": {
    up: async () => (await import("./up.ts")).up,
    tracker: async () => (await import("./tracker/index.ts")).tracker,
    worker: async () => (await import("./worker/index.ts")).worker,
    queue: async () => (await import("./queue/index.ts")).queue,
    pool: async () => (await import("./pool/index.ts")).pool,
    user: async () => (await import("./user/index.ts")).user,
    token: async () => (await import("./token/index.ts")).token,
    audit: async () => (await import("./audit.ts")).audit,
  },
};
