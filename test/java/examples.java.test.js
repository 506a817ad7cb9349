// Every program in Hadoop's examples jar, compared with real Hadoop.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bothSystems, filesIn } from "../support/hadoop-reference.js";
import { jobJar, libraryFolder } from "../support/java.js";

const EXAMPLES = join(libraryFolder("examples"), "hadoop-mapreduce-examples-3.4.2.jar");
const HSQLDB = join(libraryFolder("examples"), "hsqldb-2.7.4.jar");
const PUZZLE = "85???24??72??????9??4?????????1?7??23?5???9???4???????????8??7??17??????????36?4?";
const INPUT = {
  "text/one": "the quick brown fox\njumps over the lazy dog\n".repeat(30),
  "text/two": "the dog sleeps\nand the fox runs over the hill\n".repeat(7),
  pairs: "1 5\n-3 2\n1 -7\n2 2\n1 0\n-3 -9\n",
  puzzle: PUZZLE.replace(/./g, "$& ").replace(/.{18}/g, "$&\n"),
};
/** The lines in which the examples print their results. Their other lines have times and paths. */
const RESULT_PATTERN =
  /^(Exit code of .*|The .* is: .*|Estimated value .*|.* hex digits\)|Found \d+ solutions|(\d ){9})$/gm;

const withExamples = () => bothSystems(INPUT, { classPath: [EXAMPLES, HSQLDB] });

/** Runs the commands in one driver on each system, and checks that all succeed and print the same results. */
async function runExamples(both, ...commands) {
  const runs = await both.jar(await jobJar("examples", { libraries: ["examples"] }), "Examples", ...commands);
  for (const { stdout, stderr } of [runs.hadoop, runs.howdah])
    expect(stdout.match(/^Exit code of .*/gm), stderr).toEqual(
      commands.map((command) => `Exit code of ${command.split(" ")[0]}: 0`),
    );
  expect(runs.howdah.stdout.match(RESULT_PATTERN)).toEqual(runs.hadoop.stdout.match(RESULT_PATTERN));
  return runs;
}

function expectSameResults(both, runs, folder = "out") {
  expect(filesIn(both.howdah, folder)).toEqual(filesIn(both.hadoop, folder));
  expect(runs.howdah.counters).toEqual(runs.hadoop.counters);
}

test("the jar's own main class runs the programs that call System.exit, and refuses an unknown program", async () => {
  const both = await bothSystems(INPUT);
  for (const words of [
    "wordcount text out/words",
    "secondarysort pairs out/pairs",
    "aggregatewordhist text out/histogram 1 textinputformat",
  ]) {
    const runs = await both.jar(EXAMPLES, ...words.split(" "));
    expect([runs.howdah.code, runs.hadoop.code], runs.howdah.stderr).toEqual([0, 0]);
    expectSameResults(both, runs);
  }
  expect(both.howdah.read("out/words/part-r-00000")).toContain("the\t81\n");
  const { howdah, hadoop } = await both.jar(EXAMPLES, "nothing");
  expect([howdah.code, howdah.stdout]).toEqual([255, hadoop.stdout]);
});

test("the examples on text", async () => {
  const both = await withExamples();
  const runs = await runExamples(
    both,
    "WordMean text out/mean",
    "WordMedian text out/median",
    "WordStandardDeviation text out/deviation",
    "AggregateWordCount text out/aggregate 1 textinputformat",

    "MultiFileWordCount text out/multifile",
    "Grep text/one out/grep the|ov.r",
  );
  expectSameResults(both, runs);
  expect(both.howdah.read("out/grep/part-r-00000")).toBe("60\tthe\n30\tover\n");
  expect(runs.howdah.counters).toHaveLength(7);
});

test("the examples that compute", async () => {
  const both = await withExamples();
  const runs = await runExamples(
    both,
    "QuasiMonteCarlo 3 1000",
    "BaileyBorweinPlouffe 1 40 2 out/bbp",
    "dancing.DistributedPentomino -Dmapreduce.job.maps=1 -Dmapreduce.pentomino.class=org.apache.hadoop.examples.dancing.Pentomino boards -depth 2 -width 3 -height 20",
    "dancing.Sudoku puzzle",
    "pi.DistBbp -Dpi.job.separation.seconds=0 1000 4 1 m 1 remote local",
  );
  expectSameResults(both, runs);
  // The solutions under one key are in no fixed order.
  const boardsIn = (box) => box.read("boards/part-r-00000").split("\n\n").toSorted();
  expect(boardsIn(both.howdah)).toEqual(boardsIn(both.hadoop));
  expect(boardsIn(both.howdah).length).toBeGreaterThan(2);
  expect(both.howdah.read("out/bbp/pi.txt")).toContain("Pi = 3.1415926535");
  expect(runs.howdah.stdout).toMatch(/^Estimated value of Pi is 3\.1/m);
  expect(runs.howdah.stdout).toMatch(/^[\dA-F ]+\(\d+ hex digits\)$/m);
});

test("TeraSort's output is Hadoop's, and passes TeraValidate", async () => {
  const both = await withExamples();
  const runs = await runExamples(
    both,
    // Hadoop's local mode always gives TeraGen and the random writers one map.
    "terasort.TeraGen -Dmapreduce.job.maps=1 30000 out/generated",
    "terasort.TeraSort -Dmapreduce.job.reduces=3 -Dmapreduce.input.fileinputformat.split.maxsize=1000000 out/generated out/sorted",
    "terasort.TeraValidate out/sorted out/report",
  );
  expectSameResults(both, runs);
  const checksum = /CHECKSUM=(\d+)/.exec(runs.howdah.stderr)[1];
  expect(both.howdah.read("out/report/part-r-00000")).toBe(`checksum\t${BigInt(checksum).toString(16)}\n`);
});

test("the examples that make random data, and those that sort and join it", async () => {
  const both = await withExamples();
  const sizes = (name) => `-Dmapreduce.${name}.totalbytes=200000 -Dmapreduce.${name}.bytespermap=200000`;
  const made = await runExamples(
    both,
    `RandomWriter ${sizes("randomwriter")} random/bytes`,
    `RandomTextWriter ${sizes("randomtextwriter")} random/text`,
    `DBCountPageView -libjars ${HSQLDB} -Dmapreduce.job.maps=2`,
  );
  const namesIn = (box) => Object.keys(filesIn(box, "random")).toSorted();
  expect(namesIn(both.howdah)).toEqual(namesIn(both.hadoop));
  expect(made.howdah.counters.map(Object.keys)).toEqual(made.hadoop.counters.map(Object.keys));

  for (const box of [both.howdah, both.hadoop])
    cpSync(both.howdah.path("random/bytes"), box.path("bytes"), { recursive: true });
  const runs = await runExamples(both, "Sort -r 2 bytes out/sorted", "Join -r 1 out/sorted out/sorted out/joined");
  expectSameResults(both, runs);
  expect(runs.howdah.counters[1]["Map-Reduce Framework: Reduce output records"]).toBeGreaterThan(5);
});
