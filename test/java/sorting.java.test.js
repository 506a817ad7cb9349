import { expect, test } from "vitest";
import { bothSystems, filesIn } from "../support/hadoop-reference.js";
import { jobJar } from "../support/java.js";

const SEED = process.env.SEED ?? "1";

test(`random keys of every kind reach the reducers in Hadoop's order and groups (seed ${SEED})`, async () => {
  const both = await bothSystems({});
  const { howdah, hadoop } = await both.jar(await jobJar("sorting"), "SortEverything", SEED);
  expect(hadoop.code, hadoop.stderr).toBe(0);
  expect(howdah.code, howdah.stderr).toBe(0);
  const files = filesIn(both.howdah, "out");
  expect(files).toEqual(filesIn(both.hadoop, "out"));
  expect(files["part-r-00000"]).toMatch(/^TEXT\t\d{4,} groups/);
  expect(files["part-r-00023"]).toMatch(/^SUBCLASS_OF_INT\t\d{4,} groups/);

  // How often a combiner runs depends on where the spills fall.
  const exactCounters = ({ counters }) =>
    Object.fromEntries(
      Object.entries(counters[0]).filter(([name]) => !/Combine|Reduce input records|Map output bytes/.test(name)),
    );
  expect(exactCounters(howdah)).toEqual(exactCounters(hadoop));
  expect(howdah.counters[0]["Map-Reduce Framework: Combine input records"]).toBeGreaterThan(0);

  // For a record that is larger than its buffer of 1 MiB, Hadoop also counts two lengths of up to 5 bytes each.
  const [bytes, hadoopBytes] = [howdah, hadoop].map(
    ({ counters }) => counters[0]["Map-Reduce Framework: Map output bytes"],
  );
  expect(hadoopBytes).toBeGreaterThanOrEqual(bytes);
  expect(hadoopBytes - bytes).toBeLessThanOrEqual((10 * bytes) / 2 ** 20);
});
