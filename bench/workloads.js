// The table of all workloads. A workload has `targets`, and either `contenders`, which are commands to be timed, or a
// `run` that does its own timing. Each command writes `out` in its working folder. The first contender is Howdah, and
// the second is the yardstick with which targets compare it. A workload's `withServices` sets up what its contenders need.

import { CACHE_WORKLOADS } from "./cache-workloads.js";
import { byKey, byScoreThenName, keyThenCount } from "./check.js";
import { JAVA_WORKLOADS } from "./java-workloads.js";
import { howdah, shell } from "./measure.js";
import { SCHEDULER_WORKLOADS } from "./scheduler-workloads.js";
import { STORE_WORKLOADS } from "./store-workloads.js";
import { MB, memoryAtMost, overheadAtMost, ratioAtMost } from "./targets.js";
import { LOG_WORKLOADS } from "./log-workloads.js";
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
const setting = (properties) => Object.entries(properties).flatMap(([name, value]) => ["-D", `${name}=${value}`]);
const TWO_KEY_FIELDS = [...TWO_REDUCERS, ...setting({ "stream.num.map.output.key.fields": 2 })];
const BY_SCORE_THEN_NAME = setting({
  "mapreduce.job.output.key.comparator.class": "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator",
  "mapreduce.partition.keycomparator.options": "-k2,2nr -k1,1",
});
const EACH_WORD = `awk '{ for (i = 1; i <= NF; i++) print "LongValueSum:" $i "\\t1" }'`;

const boundedMemory = memoryAtMost(300 * MB);

/** A sort's output is checked against its input. The copy shows what the disk alone takes for those bytes. */
function sortOf(kind, bytes, more) {
  return {
    data: { kind, bytes },
    keepsLines: true,
    contenders: (input) => [
      sorting("Howdah", input, TWO_REDUCERS),
      { name: "cat, then sync", command: shell('cat "$@" > out && sync', input), unchecked: true },
    ],
    targets: [boundedMemory],
    ...more,
  };
}

const sorting = (name, input, more, order = byKey) => ({
  name,
  command: streaming(input, "cat", "cat", ...more),
  order,
});

const shaped = (input, maps, reduces) => ({
  ...sorting(
    `${maps} by ${reduces}`,
    input,
    setting({ "mapreduce.job.maps": maps, "mapreduce.job.reduces": reduces }),
  ),
  onCluster: true,
});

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
  targets: [ratioAtMost(onCluster ? 4.5 : 3)],
});

export const WORKLOADS = {
  sort: sortOf("records", 1000 * MB, {
    contenders: (input) => [
      sorting("Howdah", input, TWO_REDUCERS),
      { name: "sort", command: shell(`${SORT} "$@" > out`, input) },
      { name: "cat, then sync", command: shell('cat "$@" > out && sync', input), unchecked: true },
    ],
    onJvm: true,
    targets: [ratioAtMost(0.5), boundedMemory],
  }),
  "one-reducer": sortOf("records", 1000 * MB, {
    contenders: (input) => [
      sorting("Howdah, 1 reducer", input, []),
      sorting("Howdah, 2 reducers", input, TWO_REDUCERS),
    ],
    targets: [ratioAtMost(1.3), boundedMemory],
  }),
  "key-fields": sortOf("scores", 1000 * MB, {
    contenders: (input) => [
      sorting("-k2,2nr -k1,1", input, [...TWO_KEY_FIELDS, ...BY_SCORE_THEN_NAME], byScoreThenName),
      sorting("byte order", input, TWO_KEY_FIELDS),
    ],
    targets: [ratioAtMost(1.5), boundedMemory],
  }),
  skew: {
    data: { kind: "urls", bytes: 500 * MB },
    normalise: keyThenCount,
    contenders: (input) => [
      { name: "Howdah", command: streaming(input, "cut -f1", "uniq -c", ...TWO_REDUCERS) },
      { name: "cut | sort | uniq -c", command: shell(`cut -f1 "$@" | ${SORT} | uniq -c > out`, input) },
    ],
    onJvm: true,
    targets: [ratioAtMost(0.5), boundedMemory],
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
    targets: [overheadAtMost(200)],
  },
  files: {
    data: { kind: "records", bytes: 20 * MB, files: 2000 },
    keepsLines: true,
    contenders: (input) => [
      sorting("Howdah", input, []),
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
      { ...sorting("Howdah on 2 workers", input, TWO_REDUCERS), onCluster: true },
      sorting("Howdah locally", input, TWO_REDUCERS),
    ],
    needsCluster: true,
    targets: [ratioAtMost(1.4)],
  }),
  wide: sortOf("records", 1000 * MB, {
    contenders: (input) => [shaped(input, 2000, 200), shaped(input, 20, 2)],
    needsCluster: true,
    targets: [ratioAtMost(3)],
  }),
  ...JAVA_WORKLOADS,
  ...STORE_WORKLOADS,
  ...TRACKER_WORKLOADS,
  ...LOG_WORKLOADS,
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
