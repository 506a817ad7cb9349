// Each contender writes `out` in its working folder. The first is Howdah, and the second is its yardstick.

import { CACHE_WORKLOADS } from "./cache-workloads.js";
import { keyThenCount } from "./check.js";
import { howdah, shell } from "./measure.js";
import { SCHEDULER_WORKLOADS } from "./scheduler-workloads.js";
import { STORE_WORKLOADS } from "./store-workloads.js";
import { MB, memoryAtMost, overheadAtMost, ratioAtMost } from "./targets.js";
import { TRACKER_WORKLOADS } from "./tracker-workloads.js";
import { TYPESCRIPT_WORKLOADS } from "./typescript-workloads.js";

const streaming = (input, mapper, reducer, ...more) =>
  howdah(
    "streaming",
    "-input",
    input.folder,
    "-output",
    "out",
    "-mapper",
    mapper,
    "-reducer",
    reducer,
    "--scratch",
    ".",
    ...more,
  );

const SORT = "sort --parallel=2 -S 512M -T .";
const TWO_REDUCERS = ["-numReduceTasks", "2"];
const EACH_WORD = `awk '{ for (i = 1; i <= NF; i++) print "LongValueSum:" $i "\\t1" }'`;

const boundedMemory = memoryAtMost(300 * MB);

/** A sort's output is checked against its input. The copy shows what the disk alone takes for those bytes. */
function sortOf(kind, bytes, more) {
  return {
    data: { kind, bytes },
    keepsLines: true,
    contenders: (input) => [
      { name: "Howdah", command: streaming(input, "cat", "cat", ...TWO_REDUCERS), sorted: true },
      { name: "cat, then sync", command: shell('cat "$@" > out && sync', input), unchecked: true },
    ],
    targets: [boundedMemory],
    ...more,
  };
}

const tasks = (onCluster) => ({
  contenders: () => [
    {
      name: "Howdah",
      command: howdah("exec", "--scratch", ".", "--array", "1-2000", "--", "true"),
      unchecked: true,
      onCluster,
    },
    { name: "xargs -P2 -n1 true", command: shell("seq 2000 | xargs -P2 -n1 true"), unchecked: true },
  ],
  needsCluster: onCluster,
  targets: [ratioAtMost(4.5)],
});

export const WORKLOADS = {
  sort: sortOf("records", 1000 * MB, {
    contenders: (input) => [
      { name: "Howdah", command: streaming(input, "cat", "cat", ...TWO_REDUCERS), sorted: true },
      { name: "sort", command: shell(`${SORT} "$@" > out`, input) },
      { name: "cat, then sync", command: shell('cat "$@" > out && sync', input), unchecked: true },
    ],
    onJvm: true,
    targets: [ratioAtMost(0.65), boundedMemory],
  }),
  skew: {
    data: { kind: "urls", bytes: 500 * MB },
    normalise: keyThenCount,
    contenders: (input) => [
      { name: "Howdah", command: streaming(input, "cut -f1", "uniq -c", ...TWO_REDUCERS) },
      { name: "cut | sort | uniq -c", command: shell(`cut -f1 "$@" | ${SORT} | uniq -c > out`, input) },
    ],
    onJvm: true,
    targets: [ratioAtMost(0.65), boundedMemory],
  },
  aggregate: {
    data: { kind: "text", bytes: 500 * MB },
    contenders: (input) => [
      { name: "Howdah", command: streaming(input, EACH_WORD, "aggregate", ...TWO_REDUCERS) },
      {
        name: "awk",
        command: shell(
          `awk '{ for (i = 1; i <= NF; i++) n[$i]++ } END { for (w in n) print w "\\t" n[w] }' "$@" > out`,
          input,
        ),
      },
    ],
    targets: [boundedMemory],
  },
  tiny: {
    data: { kind: "tiny", bytes: 6, files: 1 },
    normalise: keyThenCount,
    contenders: (input) => [
      { name: "Howdah", command: streaming(input, "cat", "uniq -c"), repeat: 7 },
      { name: "node -e 0", command: [process.execPath, "-e", "0"], unchecked: true, repeat: 7 },
      { name: "sort | uniq -c", command: shell('sort "$@" | uniq -c > out', input) },
    ],
    onJvm: true,
    targets: [overheadAtMost(300)],
  },
  files: {
    data: { kind: "records", bytes: 20 * MB, files: 2000 },
    keepsLines: true,
    contenders: (input) => [
      { name: "Howdah", command: streaming(input, "cat", "cat"), sorted: true },
      {
        name: "xargs -P2 -n1 cat",
        command: shell('printf "%s\\n" "$@" | xargs -P2 -n1 cat > /dev/null', input),
        unchecked: true,
      },
    ],
    targets: [ratioAtMost(9)],
  },
  tasks: tasks(false),
  "cluster-tasks": tasks(true),
  ...TYPESCRIPT_WORKLOADS,
  "cluster-sort": sortOf("records", 1000 * MB, {
    contenders: (input) => [
      {
        name: "Howdah on 2 workers",
        command: streaming(input, "cat", "cat", ...TWO_REDUCERS),
        sorted: true,
        onCluster: true,
      },
      { name: "Howdah locally", command: streaming(input, "cat", "cat", ...TWO_REDUCERS), sorted: true },
    ],
    needsCluster: true,
    targets: [ratioAtMost(1.4)],
  }),
  ...STORE_WORKLOADS,
  ...TRACKER_WORKLOADS,
  ...CACHE_WORKLOADS,
  ...SCHEDULER_WORKLOADS,
  "hot-key": sortOf("hot", 1000 * MB),
  "sort-10gb": sortOf("records", 10_000 * MB, {
    isLarge: true,
    targets: [
      boundedMemory,
      {
        text: "at most 13 times the 1 GB sort",
        needs: "sort",
        figure: ([ours], earlier) => `${(ours.seconds / earlier[0].seconds).toFixed(1)} times`,
        met: ([ours], earlier) => ours.seconds <= 13 * earlier[0].seconds,
      },
    ],
  }),
  "hot-key-10gb": sortOf("hot", 10_000 * MB, { isLarge: true }),
};
