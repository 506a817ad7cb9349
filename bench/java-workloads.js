// Programs from Hadoop's examples jar, run with the same options on Howdah and on Hadoop.

import { availableParallelism } from "node:os";
import { byKey } from "./check.js";
import { HadoopInstallation, toOptions } from "./hadoop-installation.js";
import { MB } from "./targets.js";
import { withYarn } from "./yarn.js";

const MiB = 2 ** 20;
const TASK_MEMORY_MIB = 1024;

/** Splits are as large as the blocks of HDFS, and a map's output fits in its sort buffer. */
const LARGE_JOB_OPTIONS = toOptions({
  "mapreduce.job.reduces": 2,
  "mapreduce.input.fileinputformat.split.minsize": 128 * MiB,
  "mapreduce.task.io.sort.mb": 256,
  "mapreduce.map.memory.mb": TASK_MEMORY_MIB,
  "mapreduce.reduce.memory.mb": TASK_MEMORY_MIB,
});
/** Hadoop's client would otherwise see a job's end up to a second late. */
const FAST_POLLING = toOptions({ "mapreduce.client.progressmonitor.pollinterval": 50 });
const LOCAL_MODE_OPTIONS = toOptions({
  "mapreduce.local.map.tasks.maximum": availableParallelism(),
  "mapreduce.local.reduce.tasks.maximum": availableParallelism(),
  "hadoop.tmp.dir": "${user.dir}/hadoop-tmp",
  "mapreduce.jobtracker.staging.root.dir": "${hadoop.tmp.dir}/staging",
});
const SORT_TEXT_PAIRS = [
  ["-r", "2"],
  ["-inFormat", "org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat"],
  ["-outFormat", "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"],
  ["-outKey", "org.apache.hadoop.io.Text"],
  ["-outValue", "org.apache.hadoop.io.Text"],
].flat();

const timesHadoopsSpeed = (factor) => ({
  text: `at least ${factor} times Hadoop's speed`,
  figure: ([ours, hadoop]) => `${(hadoop.seconds / ours.seconds).toFixed(1)} times`,
  met: ([ours, hadoop]) => factor * ours.seconds <= hadoop.seconds,
});

const withinTaskMemory = {
  text: `no process above the tasks' limit of ${TASK_MEMORY_MIB} MiB`,
  met: ([ours]) => ours.largestBytes > 0 && ours.largestBytes <= TASK_MEMORY_MIB * MiB,
};

/** `words` come between the program's options and its input. */
function againstLocalMode({ program, words = [], order, factor, ...workload }) {
  return {
    needsProgram: "mvn",
    withServices: (root, work) => work(new HadoopInstallation(root)),
    contenders(input, hadoop) {
      const withOptions = (...more) => [program, ...LARGE_JOB_OPTIONS, ...more, ...words, input.folder, "out"];
      const ours = { name: "Howdah", command: hadoop.exampleOnHowdah(withOptions()), order };
      const command = hadoop.exampleOnHadoop(withOptions(...LOCAL_MODE_OPTIONS, ...FAST_POLLING));
      return factor ? [ours, { name: "Hadoop's local mode", command, order }] : [ours];
    },
    targets: [...(factor ? [timesHadoopsSpeed(factor)] : []), withinTaskMemory],
    ...workload,
  };
}

/** Each contender runs the job `repeat` times in a round. */
function againstYarn({ data, factor, repeat }) {
  return {
    data,
    needsProgram: "mvn",
    withServices(root, work) {
      const hadoop = new HadoopInstallation(root);
      return withYarn(root, hadoop, (exampleOnYarn) => work({ hadoop, exampleOnYarn }));
    },
    contenders: (input, { hadoop, exampleOnYarn }) => [
      { name: "Howdah", command: hadoop.exampleOnHowdah(["wordcount", input.folder, "out"]), repeat },
      { name: "YARN", command: exampleOnYarn(["wordcount", ...FAST_POLLING, input.folder, "out"]), repeat },
    ],
    targets: [timesHadoopsSpeed(factor)],
  };
}

const sortOf = (bytes) => ({ data: { kind: "records", bytes }, keepsLines: true, order: byKey });

export const JAVA_WORKLOADS = {
  "java-tiny": againstYarn({ data: { kind: "tiny", bytes: 2, files: 1 }, factor: 5, repeat: 3 }),
  "java-maps": againstYarn({ data: { kind: "text", bytes: 200_000, files: 200 }, factor: 10, repeat: 1 }),
  "java-words": againstLocalMode({ program: "wordcount", data: { kind: "text", bytes: 500 * MB }, factor: 3 }),
  "java-sort": againstLocalMode({ program: "sort", words: SORT_TEXT_PAIRS, ...sortOf(1000 * MB), factor: 2.3 }),
  // These lines have the shape of TeraGen's records: 100 bytes, of which the first 10 are a random key.
  "java-terasort": againstLocalMode({ program: "terasort", ...sortOf(1000 * MB), factor: 2.3 }),
  "java-secondary-sort": againstLocalMode({
    program: "secondarysort",
    data: { kind: "pairs", bytes: 150 * MB },
    order: byFirstThenSecond,
    factor: 1.2,
  }),
  "java-sort-10gb": againstLocalMode({
    program: "sort",
    words: SORT_TEXT_PAIRS,
    ...sortOf(10_000 * MB),
    isLarge: true,
  }),
};

/** The example writes a line of dashes before each group. */
function byFirstThenSecond(a, b) {
  if (a.startsWith("--") || b.startsWith("--")) return true;
  const [first, second] = [a, b].map((line) => line.split("\t").map(Number));
  return first[0] === second[0] && first[1] <= second[1];
}
