// TypeScript jobs. Each run bundles its job anew, since it has an empty cache.

import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { byKey } from "./check.js";
import { PYTHON } from "./jvm-peers.js";
import { howdah, shell } from "./measure.js";
import { MB, memoryAtMost, overheadAtMost, ratioAtMost } from "./targets.js";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
const ours = (job, input, ...more) => ({
  name: "Howdah",
  command: howdah(
    "run",
    beside(`jobs/${job}.ts`),
    "--input",
    input.folder,
    "--output",
    "out",
    "--scratch",
    ".",
    ...more,
  ),
});
const awk = (program, input) => ({
  name: "awk",
  command: shell(`awk '${program} END { for (k in n) printf "%s\\t%.0f\\n", k, n[k] }' "$@" > out`, input),
});

const boundedMemory = memoryAtMost(400 * MB);
const timesSparksSpeed = (times) => ({
  text: `at most 1/${times} of Spark's time`,
  peer: "Spark",
  met: (results) => results[0].seconds <= results.find(({ name }) => name === "Spark").seconds / times,
});

function groupBy(files) {
  return {
    data: { kind: "hits", bytes: 1000 * MB, files, suffix: ".jsonl.gz" },
    contenders: (input) => [
      ours("bytes-by-page", input),
      ...(spawnSync(PYTHON, ["-c", "import duckdb"]).status === 0
        ? [{ name: "DuckDB", command: [PYTHON, beside("peers/duckdb_job.py"), input.folder, "out"] }]
        : []),
      { name: "gzip -dc", command: shell('gzip -dc "$@" > /dev/null', input), unchecked: true },
    ],
    targets: [boundedMemory],
  };
}

export const TYPESCRIPT_WORKLOADS = {
  words: {
    data: { kind: "text", bytes: 500 * MB },
    contenders: (input) => [
      ours("words", input, "--reducers", "2"),
      awk("{ for (i = 1; i <= NF; i++) n[$i]++ }", input),
    ],
    onJvm: true,
    targets: [ratioAtMost(0.3), timesSparksSpeed(4), boundedMemory],
  },
  sum: {
    data: { kind: "urls", bytes: 500 * MB },
    contenders: (input) => [ours("bytes-by-url", input), awk("{ n[$1] += $3 }", input)],
    onJvm: ["Spark"],
    targets: [timesSparksSpeed(3), boundedMemory],
  },
  "tiny-typescript": {
    data: { kind: "tiny", bytes: 6, files: 1 },
    contenders: (input) => [
      { ...ours("words", input), repeat: 7 },
      { name: "node -e 0", command: [process.execPath, "-e", "0"], unchecked: true, repeat: 7 },
      awk("{ n[$1]++ }", input),
    ],
    targets: [overheadAtMost(550)],
  },
  distinct: {
    data: { kind: "distinct", bytes: 550 * MB },
    keepsLines: true,
    normalise: (line) => line.replace(/\t1$/, ""),
    contenders: (input) => [
      { ...ours("words", input), order: byKey },
      { name: "sort -u", command: shell('sort -u --parallel=2 -S 512M -T . "$@" > out', input) },
    ],
    targets: [boundedMemory],
  },
  "json-files": groupBy(32),
  "json-file": groupBy(1),
};
