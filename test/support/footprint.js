// Measures the processes, descriptors, memory and disk that a service uses. This needs Linux's /proc.

import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { treeOf } from "./processes.js";
import { PROJECT } from "./sandbox.js";

/** A wrapper for a service whose `memoryOf` will be asked for. */
export const PROBED = ["env", `NODE_OPTIONS=--require "${join(PROJECT, "test/support/heap-probe.cjs")}"`];

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Measures a service and its helpers, which are its descendants. Throws if a process ends meanwhile. */
export function holdingsOf({ child }) {
  const pids = treeOf(child.pid).map(({ pid }) => pid);
  const residentBytes = pids.map(
    (pid) => 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]),
  );
  const descriptors = pids.map((pid) => readdirSync(`/proc/${pid}/fd`).length);
  return {
    processes: pids.length,
    descriptors: descriptors[0],
    helpersDescriptors: sum(descriptors.slice(1)),
    residentBytes: residentBytes[0],
    helpersResidentBytes: sum(residentBytes.slice(1)),
  };
}

/**
 * `liveBytes` are a service's heap and buffers without the garbage, and `nativeBytes` all that is resident outside the
 * heap.
 */
export async function memoryOf(run) {
  const from = run.stderr.length;
  const answer = () => /\{"liveBytes".*\}/.exec(run.stderr.slice(from))?.[0];
  run.child.kill("SIGUSR2");
  await expect.poll(answer).toBeDefined();
  return JSON.parse(answer());
}

/** The size of everything below a folder, by its path from there. A folder's size is 0. */
export function sizesIn(folder) {
  return Object.fromEntries(
    readdirSync(folder, { recursive: true }).map((name) => {
      const stats = lstatSync(join(folder, name));
      return [name, stats.isDirectory() ? 0 : stats.size];
    }),
  );
}
