// Runs Howdah beside its peers, checks their outputs, and prints the ratios. docs/internals/performance.md has the
// method.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, statfsSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { filesOf, fingerprint } from "./check.js";
import { withCluster } from "./cluster.js";
import { ensureData } from "./data.js";
import { findJvmPeers } from "./jvm-peers.js";
import { measure, median } from "./measure.js";
import { WORKLOADS } from "./workloads.js";

const { values: options, positionals: chosen } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string", default: "3" },
    dir: { type: "string", default: "/var/tmp/howdah-bench" },
    "no-jvm": { type: "boolean", default: false },
  },
});
const unknown = chosen.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown || !/^[1-9]\d*$/.test(options.runs)) {
  console.error(`usage: npm run bench -- [--runs N] [--dir DIR] [--no-jvm] [${Object.keys(WORKLOADS).join(" ")}]`);
  process.exit(2);
}

const root = resolve(options.dir);
const workFolder = join(root, "work");
mkdirSync(root, { recursive: true });
const jvmPeers = options["no-jvm"] ? {} : findJvmPeers(join(root, "classes"));

const megabytes = (bytes) => (bytes > 0 ? `${Math.round(bytes / 1e6)} MB` : "-");

/** Each run starts with an empty folder, nothing waiting to be written, and as much of its input in memory as fits. */
function prepare(input) {
  rmSync(workFolder, { recursive: true, force: true });
  mkdirSync(workFolder);
  if (input) execFileSync("cat", input.files, { stdio: "ignore" });
  execFileSync("sync");
}

/** A contender that is `onCluster` goes to two workers of one slot, which idle while the others run. */
async function runBesideCluster(name, workload) {
  const folder = join(root, "cluster");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  return withCluster(folder, async (cluster) => {
    for (const worker of ["ada", "bo"]) await cluster.startWorker(worker, "--slots", "1");
    return runCommands(name, workload, { cluster });
  }).finally(() => rmSync(folder, { recursive: true }));
}

async function measureContender({ command, onCluster }, cluster) {
  if (!onCluster) return measure(command, workFolder);
  const { seconds } = await measure(command, workFolder, cluster.env);
  return { seconds, largestBytes: 0, treeBytes: 0 }; // The client's memory says nothing of the workers'.
}

/** Runs a workload whose `run` does its own timing. Returns each contender's round with the median time. */
async function runSelfTimed({ run, isSlow }) {
  const rounds = [];
  while (rounds.length < (isSlow ? 1 : Number(options.runs))) {
    prepare();
    rounds.push(await run(workFolder, root));
  }
  rmSync(workFolder, { recursive: true, force: true });
  // A contender's result is its time in seconds, or an object with `seconds` and other figures.
  return Object.keys(rounds[0]).map((name) => {
    const samples = rounds.map((round) =>
      typeof round[name] === "number" ? { seconds: round[name] } : round[name],
    );
    const seconds = median(samples.map((sample) => sample.seconds));
    return { name, ...samples.find((sample) => sample.seconds === seconds) };
  });
}

function runWorkload(name, workload) {
  if (workload.run) return runSelfTimed(workload);
  if (workload.withServices)
    return workload.withServices(root, (services) => runCommands(name, workload, { services }));
  return workload.needsCluster ? runBesideCluster(name, workload) : runCommands(name, workload);
}

async function runCommands(name, workload, { cluster, services } = {}) {
  const input = workload.data && ensureData(root, workload.data);
  const jvm = Object.entries(jvmPeers).filter(
    ([peer]) => workload.onJvm === true || workload.onJvm?.includes(peer),
  );
  const contenders = [
    ...workload.contenders(input, services),
    ...jvm.map(([peer, commandFor]) => ({ name: peer, command: commandFor(name, input.folder) })),
  ];
  let expected = workload.keepsLines ? fingerprint(input.files) : undefined;
  const samples = contenders.map(() => []);

  // The contenders take turns, so that a slow spell of the machine falls on all of them.
  for (let round = 0; round < Number(options.runs); round++) {
    for (const [index, contender] of contenders.entries()) {
      const { name: who, repeat = 1, order, unchecked } = contender;
      for (let i = 0; i < repeat; i++) {
        prepare(input);
        samples[index].push(await measureContender(contender, cluster));
      }
      if (unchecked || round > 0) continue;
      const found = fingerprint(filesOf(join(workFolder, "out")), { normalise: workload.normalise, order });
      expected ??= found;
      if (found !== expected) throw new Error(`${name}: ${who} gave ${found}, not ${expected}`);
    }
  }
  rmSync(workFolder, { recursive: true, force: true });
  if (workload.isLarge) rmSync(input.folder, { recursive: true });

  return contenders.map((contender, index) => ({
    name: contender.name,
    seconds: median(samples[index].map((sample) => sample.seconds)),
    largestBytes: Math.max(...samples[index].map((sample) => sample.largestBytes)),
    treeBytes: Math.max(...samples[index].map((sample) => sample.treeBytes)),
  }));
}

function printResults(name, results) {
  const row = (first, ...cells) => console.log(first.padEnd(24) + cells.map((cell) => cell.padStart(16)).join(""));
  console.log();
  row(name, "seconds", "Howdah / this", "largest process", "whole tree");
  for (const { name: who, seconds, largestBytes, treeBytes } of results) {
    const ratio = (results[0].seconds / seconds).toFixed(2);
    row(
      `  ${who}`,
      seconds < 1 ? seconds.toPrecision(3) : seconds.toFixed(2),
      ratio,
      megabytes(largestBytes),
      megabytes(treeBytes),
    );
  }
}

const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
console.log(`Howdah ${version}, Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
console.log(
  `Median of ${options.runs} runs. JVM peers: ${Object.keys(jvmPeers).join(", ") || "none"}. Data in ${root}`,
);

const allResults = {};
for (const [name, workload] of Object.entries(WORKLOADS)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  const { bavail, bsize } = statfsSync(root);
  const neededBytes = 3.5 * (workload.data?.bytes ?? 0);
  if (bavail * bsize < neededBytes) {
    console.log(`\n${name}: not run, because it needs ${megabytes(neededBytes)} free in ${root}`);
    continue;
  }
  if (workload.needsProgram && spawnSync(workload.needsProgram, ["--version"]).error) {
    console.log(`\n${name}: not run, because it needs ${workload.needsProgram} on the PATH`);
    continue;
  }
  const results = await runWorkload(name, workload);
  allResults[name] = results;
  printResults(name, results);
  for (const { text, needs, peer, figure, met } of workload.targets) {
    if ((needs && !allResults[needs]) || (peer && !jvmPeers[peer])) continue;
    const isMet = met(results, allResults[needs]);
    console.log(
      `  ${isMet ? "met" : "MISSED"}: ${text}${figure ? ` (${figure(results, allResults[needs])})` : ""}`,
    );
    if (!isMet) process.exitCode = 1;
  }
}
