// Jobs that use the MapReduce classes of Avro, ORC and Parquet.

import { expect, test } from "vitest";
import { javaHome, jobJar, libraryFolder } from "../support/java.js";
import { sandbox } from "../support/sandbox.js";

const SHOPS = ["Accra", "Oslo", "Zürich", "a", "東京"];
/** Each amount is different, and some are negative. */
const SALES = Array.from({ length: 3000 }, (_, index) => ({
  shop: SHOPS[(index * index + (index >> 3)) % SHOPS.length],
  amount: ((index * 7919) % 3001) * 1_000_003 - 500_000_000,
}));
const salesOf = (shop) => SALES.filter((sale) => sale.shop === shop);
const TOTALS = SHOPS.map((shop) => [shop, salesOf(shop).reduce((sum, { amount }) => sum + amount, 0)]);

async function runFormats(kind) {
  const lines = SALES.map(({ shop, amount }) => `${shop}\t${amount}\n`);
  const box = sandbox({ "sales/a": lines.slice(0, 1000).join(""), "sales/b": lines.slice(1000).join("") });
  const jars = `${libraryFolder("formats")}/*`;
  const env = { HADOOP_CLASSPATH: jars, HADOOP_OPTS: "-Dfile.encoding=UTF-8" };
  const home = await javaHome(box, { options: ["--default-fs", "/"], env });
  const jar = await jobJar("formats", { libraries: ["formats"] });
  const { code, stdout, stderr } = await home.run("hadoop", "jar", jar, "Formats", "-libjars", jars, kind);
  expect(code, stderr).toBe(0);
  expect(stderr).not.toContain("FAILED");
  return { box, stdout, jobList: await home.output("mapred", "job", "-list", "all") };
}

test("Avro keys are shuffled in their schema's order, under both APIs", async () => {
  const { stdout, jobList } = await runFormats("avro");
  const records = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(records).toEqual([
    ...SHOPS.flatMap((shop) => salesOf(shop).toSorted((a, b) => b.amount - a.amount)),
    ...TOTALS.map(([key, value]) => ({ key, value })),
  ]);
  expect(jobList.match(/SUCCEEDED/g)).toHaveLength(2);
});

test("records pass through ORC keys, ORC files and Parquet files", async () => {
  const { box, jobList } = await runFormats("columnar");
  expect(box.read("totals/part-r-00000")).toBe(TOTALS.map((row) => `${row.join("\t")}\n`).join(""));
  expect(box.list("orc")).toEqual(["_SUCCESS", "part-r-00000.orc", "part-r-00001.orc", "part-r-00002.orc"]);
  // Parquet's own committer writes these summaries.
  expect(box.list("parquet")).toEqual(expect.arrayContaining(["_SUCCESS", "_common_metadata", "_metadata"]));
  expect(jobList.match(/SUCCEEDED/g)).toHaveLength(3);
});
