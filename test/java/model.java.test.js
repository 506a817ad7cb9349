// The programming model, compared with real Hadoop. test/java/jobs/model has a class for each scenario.

import { expect, test } from "vitest";
import { bothSystems, filesIn } from "../support/hadoop-reference.js";
import { jobJar } from "../support/java.js";

const STATIONS = ["oslo", "lima", "quito", "bern", "nairobi"];
const lines = (count, lineAt) => Array.from({ length: count }, (_, index) => `${lineAt(index)}\n`).join("");
const readings = (step) => lines(60, (index) => `${STATIONS[index % 5]}\t${((index * step) % 101) - 30}`);
const wordAt = (index) => ((index * 7919) % 4099).toString(6).replace(/\d/g, (digit) => "abcdef"[digit]);
const words = (first) => lines(100, (line) => [0, 1, 2].map((word) => wordAt(first + 3 * line + word)).join(" "));

const INPUT = {
  "readings/january": readings(37),
  "readings/february": readings(53),
  "readings/empty": "",
  "words/one": words(0),
  "words/two": words(200),
  "nothing/_hidden": "",
  numbers: "3\n5\n",
};

/** Runs scenarios on both systems, and checks that they agree. Returns what Howdah printed and wrote. */
async function compare(...scenarios) {
  const both = await bothSystems(INPUT);
  const { howdah, hadoop } = await both.jar(await jobJar("model"), "Scenarios", ...scenarios);
  expect(hadoop.stdout, hadoop.stderr).not.toContain(" threw ");
  expect(howdah.stdout, howdah.stderr).toBe(hadoop.stdout);
  expect([howdah.code, hadoop.code]).toEqual([0, 0]);
  const files = filesIn(both.howdah, "out");
  expect(files).toEqual(filesIn(both.hadoop, "out"));
  expect(howdah.counters).toEqual(hadoop.counters);
  return { ...howdah, files };
}

test("both APIs, with comparators, partitioners, combiners, chains and several inputs and outputs", async () => {
  const { files, counters } = await compare("OldApi", "NewApi", "Chains");
  expect(Object.keys(files)).toEqual(
    expect.arrayContaining(["OldApi/side-empty", "OldApi/part-00002.gz", "Chains/part-r-00002"]),
  );
  expect(Object.keys(files).filter((name) => name.startsWith("NewApi/part-"))).toHaveLength(1);
  expect(counters[0]["Map-Reduce Framework: Combine output records"]).toBe(10);
  expect(counters[1]["NewApi$Seen: WORDS"]).toBe(600);
});

test("a job's own serializations, Writables, formats, committer and codec", async () => {
  const { files } = await compare("Serializables", "Tuples", "OwnFormats");
  expect(files["Serializables/part-r-00000"]).toBe("4\t[bern, lima, oslo]\n");
  expect(files).toHaveProperty(["OwnFormats/job-was-set-up"]);
});

test("jobs with no maps, refused jobs, a loop on a counter, and JobControl", async () => {
  const { files, stdout } = await compare("NoInput", "Refusals", "ManyJobs");
  expect(files["NoInput/2/part-r-00001"]).toBe("done\t1\n");
  expect(files["ManyJobs/round-1/part-m-00000"]).toBe("0\n1\n");
  expect(stdout).toContain("Refusals: org.apache.hadoop.mapred.FileAlreadyExistsException");
  expect(stdout).toContain("ManyJobs/skipped: DEPENDENT_FAILED");
});
