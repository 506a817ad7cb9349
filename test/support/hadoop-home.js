import { expect } from "vitest";
import { HOWDAH } from "./sandbox.js";

/**
 * Makes a Hadoop home in a sandbox, and returns ways to run its commands. `env` is for those, and `options` for `howdah
 * hadoop-home`.
 */
export async function hadoopHome(box, { options = [], env = {}, name = "the home's folder" } = {}) {
  const made = await box.spawn([...HOWDAH, "hadoop-home", name, ...options], env).done;
  expect(made.code, made.stderr).toBe(0);
  const dir = box.path(name);
  const variables = {
    HADOOP_USER_NAME: "alice",
    HADOOP_CONF_DIR: "",
    PATH: `${dir}/bin:${process.env.PATH}`,
    ...env,
  };
  const home = {
    dir,
    made,
    jar: `${dir}/share/hadoop/tools/lib/hadoop-streaming-3.4.2.jar`,
    start: (words, more) => box.spawn(words.flat(), { ...variables, ...more }),
    run: (...words) => home.start(words).done,
    /** Returns the stdout of a command that must succeed. */
    async output(...words) {
      const { code, stdout, stderr } = await home.run(...words);
      expect(code, stdout + stderr).toBe(0);
      return stdout;
    },
    sh: (script) => home.output("sh", "-ec", script),
  };
  return home;
}

/** Wraps a command so that it runs on a pseudo-terminal. Everything that it prints then comes back as `stdout`. */
export const onTerminal = (words) => [
  "python3",
  "-c",
  "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
  ...words.flat(),
];

/**
 * Cuts a log into messages as mrjob does: a line with a level and a logger starts one, and any other line adds to it.
 */
export function messagesIn(log) {
  const messages = [];
  for (const line of log.trimEnd().split(/\r?\n/)) {
    const message = /\s[A-Z]+\s+\S+: (.*)$/.exec(line)?.[1];
    if (message !== undefined || messages.length === 0 || line === "Streaming Command Failed!")
      messages.push(message ?? line);
    else messages.push(`${messages.pop()}\n${line}`);
  }
  return messages;
}
