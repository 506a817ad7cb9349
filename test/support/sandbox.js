import { execFileSync, spawn } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { removeTree } from "../../src/storage/local-fs/file-operations.ts";

export const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
export const HOWDAH = [process.execPath, join(PROJECT, "dist/bin/howdah.js")];
export const IN_OUT = ["-input", "in", "-output", "out"];

/** These variables would change what a test sees. The last also doubles the time that Node takes to start. */
const NOT_INHERITED = /^(HOWDAH_(TRACKER|TOKEN|DB)|HADOOP_(HOME|CONF_DIR)|NO_COLOR|NODE_EXTRA_CA_CERTS)$/;

/** `-D` options, from an object. */
export const defines = (properties) =>
  Object.entries(properties).flatMap(([name, value]) => ["-D", `${name}=${value}`]);

/** The words that have `howdah exec` run a script. */
export const sh = (script) => ["--", "sh", "-c", script];

export const executable = (text) => ({ text, executable: true });

/** Runs Python, which makes archives and bzip2 files independently of the code under test. */
export const python = (script, options) =>
  execFileSync("python3", ["-c", script], { maxBuffer: 2 ** 30, ...options });

/** A folder for one test, with a temporary folder of its own so that what a run leaves behind can be seen. */
export function sandbox(files = {}, name = "work", atEnd = onTestFinished) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "test-")));
  const dir = join(root, name);
  const temp = join(root, "temp");
  for (const folder of [dir, temp]) fs.mkdirSync(folder);
  const started = [];
  atEnd(async () => {
    for (const run of started) run.child.kill("SIGKILL");
    await Promise.all(started.map((run) => run.done));
    removeTree(root);
  });

  const inherited = Object.fromEntries(
    Object.entries(process.env).filter(([variable]) => !NOT_INHERITED.test(variable)),
  );
  const home = {
    XDG_CONFIG_HOME: join(root, "config"),
    XDG_STATE_HOME: join(root, "state"),
    XDG_CACHE_HOME: join(root, "cache"),
  };
  const box = {
    root,
    dir,
    temp,
    /** The environment of every process that the sandbox starts. */
    env: { ...inherited, ...home, LC_ALL: "C", TMPDIR: temp },
    path: (relative) => join(dir, relative),
    has: (relative) => fs.existsSync(box.path(relative)),
    read: (relative, encoding = "utf8") => fs.readFileSync(box.path(relative), encoding),
    /** Lists a folder as Hadoop does, without the `.NAME.crc` files. */
    list: (relative = ".") =>
      fs
        .readdirSync(box.path(relative))
        .filter((child) => !/^\..*\.crc$/.test(child))
        .toSorted(),
    leftovers: () => fs.readdirSync(temp),

    write(contents) {
      for (const [relative, content] of Object.entries(contents)) {
        fs.mkdirSync(dirname(box.path(relative)), { recursive: true });
        fs.writeFileSync(box.path(relative), content.text ?? content, { mode: content.executable ? 0o755 : 0o644 });
      }
    },

    /**
     * Starts a process. The result's `stdout` and `stderr` grow as it runs, and `done` resolves to those and its exit
     * `code`.
     */
    spawn([program, ...args], env = {}) {
      const child = spawn(program, args, {
        cwd: dir,
        env: { ...box.env, ...env },
        stdio: ["ignore", "pipe", "pipe"],
      });
      const run = { child, stdout: "", stderr: "" };
      for (const stream of ["stdout", "stderr"])
        child[stream].setEncoding("utf8").on("data", (text) => (run[stream] += text));
      run.done = new Promise((resolve) => {
        child.on("close", (code) => resolve({ code, stdout: run.stdout, stderr: run.stderr }));
      });
      started.push(run);
      return run;
    },
    start: (...args) => box.spawn([...HOWDAH, ...args.flat()]),
    howdah: (...args) => box.start(...args).done,
    streaming: (...args) => box.howdah("streaming", ...args),

    /** Runs a streaming job from `in` to `out` that must succeed, and returns its first part. */
    async job(...args) {
      const { code, stderr } = await box.streaming(IN_OUT, ...args);
      if (code !== 0) throw new Error(`the job failed:\n${stderr}`);
      return box.read("out/part-00000");
    },
  };
  box.write(files);
  return box;
}

/** The last block of counters on stderr, as `{ group: { name: text } }`. */
export function countersIn(stderr) {
  const groups = {};
  let group;
  for (const line of stderr.slice(stderr.lastIndexOf("Counters: ")).split("\n").slice(1)) {
    if (!line.startsWith("\t")) break;
    const [, name, value] = /^\t\t(.*)=(-?\d+)$/.exec(line) ?? [];
    if (name === undefined) {
      group = {};
      groups[line.slice(1)] = group;
    } else {
      group[name] = value;
    }
  }
  return groups;
}
