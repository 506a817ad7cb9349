import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const SAMPLE_MS = 100;

/** Extra certificates add tens of milliseconds to each start of Node, and a locale slows `sort` several times over. */
const { NODE_EXTRA_CA_CERTS: _certificates, ...inherited } = process.env;
export const ENVIRONMENT = { ...inherited, LC_ALL: "C", SPARK_LOCAL_IP: "127.0.0.1" };

export const howdah = (...args) => [
  process.execPath,
  fileURLToPath(new URL("../dist/bin/howdah.js", import.meta.url)),
  ...args,
];

export const shell = (script, input) => ["sh", "-c", script, "sh", ...(input?.files ?? [])];

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) / 2)];

export async function secondsOf(action) {
  const started = performance.now();
  await action();
  return (performance.now() - started) / 1000;
}

/**
 * Runs a command, and returns its time and peak memory. Memory is read from /proc, so it is 0 on other systems and for
 * runs shorter than a sample.
 */
export async function measure([program, ...args], cwd, variables = {}) {
  // These settings keep the command away from the user's own cluster and history.
  const own = {
    HOWDAH_TRACKER: "",
    HOWDAH_TOKEN: "",
    XDG_CONFIG_HOME: cwd,
    XDG_STATE_HOME: cwd,
    XDG_CACHE_HOME: cwd,
  };
  const env = { ...ENVIRONMENT, ...own, ...variables };
  const memory = { largestBytes: 0, treeBytes: 0 };
  let stderr = "";
  const started = performance.now();
  const child = spawn(program, args, { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
  child.stderr.on("data", (text) => {
    stderr = (stderr + String(text)).slice(-4000);
  });
  const sampler = setInterval(() => sample(child.pid, memory), SAMPLE_MS);
  try {
    const [code] = await once(child, "close");
    if (code !== 0) throw new Error(`${program} exited with ${code}:\n${stderr}`);
    return { seconds: (performance.now() - started) / 1000, ...memory };
  } finally {
    clearInterval(sampler);
  }
}

/** Updates the peaks in `memory` from the process `root` and its descendants. */
function sample(root, memory) {
  const tree = [root];
  let total = 0;
  for (const pid of tree) {
    try {
      const status = readFileSync(`/proc/${pid}/status`, "utf8");
      const bytesOf = (field) => 1024 * Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(status)?.[1] ?? 0);
      total += bytesOf("VmRSS");
      memory.largestBytes = Math.max(memory.largestBytes, bytesOf("VmHWM")); // The kernel's own peak misses nothing.
      for (const thread of readdirSync(`/proc/${pid}/task`)) {
        tree.push(...readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").split(" ").filter(Boolean));
      }
    } catch {
      // The process ended while it was being read.
    }
  }
  memory.treeBytes = Math.max(memory.treeBytes, total);
}

/** Returns the median time of `action` in seconds, with a pause before each run. */
export async function medianOf(count, pauseMs, action) {
  const samples = [];
  while (samples.length < count) {
    await sleep(pauseMs);
    samples.push(await secondsOf(action));
  }
  return median(samples);
}
