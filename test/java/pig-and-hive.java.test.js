// Pig and Hive, started as their own scripts start them: with `hadoop jar`, and their libraries on HADOOP_CLASSPATH.

import { join } from "node:path";
import { expect, test } from "vitest";
import { formatConfigurationXml } from "../../src/system/hadoop-home.ts";
import { fullJavaHome, libraryFolder } from "../support/java.js";
import { sandbox } from "../support/sandbox.js";

const COUNTRIES = ["br", "fr", "in", "jp", "ke", "us", "vn"];
const USERS = Array.from({ length: 50 }, (_, id) => ({ id, country: COUNTRIES[(id * id + (id >> 2)) % 7] }));
/** Some orders are from buyers who are not among the users. */
const ORDERS = Array.from({ length: 2000 }, (_, index) => ({
  buyer: (index * 31) % 57,
  amount: (index * 7919) % 1009,
}));

const toLines = (rows) => rows.map((row) => `${Object.values(row).join("\t")}\n`).join("");
const TABLES = {
  "users.tsv": toLines(USERS),
  "orders/a.tsv": toLines(ORDERS.slice(0, 900)),
  "orders/b.tsv": toLines(ORDERS.slice(900)),
};

/** Each country with the number and the sum of its orders, from the largest sum to the smallest. */
const RANKING = toLines(
  COUNTRIES.map((country) => {
    const orders = ORDERS.filter(({ buyer }) => USERS[buyer]?.country === country);
    return { country, orders: orders.length, total: orders.reduce((sum, { amount }) => sum + amount, 0) };
  }).toSorted((a, b) => b.total - a.total),
);

/** Returns the state of each job that Howdah has run, by its id. A job of Hadoop's local runner would not be there. */
async function listJobStates(home) {
  const rows = (await home.output("mapred", "job", "-list", "all")).matchAll(/(job_\S+)\t.*?\t\s*([A-Z]+)\t/g);
  return Object.fromEntries([...rows].map(([, id, state]) => [id, state]));
}

const PIG_SCRIPT = `
users = LOAD 'users.tsv' AS (id:int, country:chararray);
orders = LOAD 'orders' AS (buyer:int, amount:long);
joined = JOIN orders BY buyer, users BY id;
grouped = GROUP joined BY country;
totals = FOREACH grouped GENERATE group, COUNT(joined), SUM(joined.amount) AS total;
ranked = ORDER totals BY total DESC PARALLEL 2;
STORE ranked INTO 'ranking';
`;

test("a Pig script joins, groups and orders", async () => {
  const box = sandbox({ ...TABLES, "rank.pig": PIG_SCRIPT });
  const pigJar = (name) => join(libraryFolder("pig"), `${name}.jar`);
  const home = await fullJavaHome(box, { env: { HADOOP_CLASSPATH: join(libraryFolder("pig"), "*") } });
  await home.output("hadoop", "fs", "-put", "users.tsv", "orders", ".");
  const { code, stderr } = await home.run(
    ["hadoop", "jar", pigJar("pig-0.17.0")],
    [`-Dpig.additional.jars=${pigJar("guava-11.0.2")}:${pigJar("commons-lang-2.6")}`, "-f", "rank.pig"],
  );
  expect(code, stderr).toBe(0);
  expect(await home.output("hadoop", "fs", "-cat", "ranking/part-r-00000", "ranking/part-r-00001")).toBe(RANKING);
  // Pig takes these figures from the jobs' counters.
  expect(stderr).toContain("Successfully read 2000 records");
  expect(stderr).toContain("Successfully stored 7 records");
  // ORDER takes two jobs, of which the first samples the keys.
  expect(Object.values(await listJobStates(home))).toEqual(Array(4).fill("SUCCEEDED"));
});

const HIVE_RANKING = `SELECT country, count(*) AS orders, sum(amount) AS total
  FROM orders JOIN users ON buyer = id GROUP BY country ORDER BY total DESC`;
const HIVE_SCRIPT = `
CREATE TABLE users (id INT, country STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t';
CREATE TABLE orders (buyer INT, amount BIGINT) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t';
LOAD DATA LOCAL INPATH 'users.tsv' INTO TABLE users;
LOAD DATA LOCAL INPATH 'orders' INTO TABLE orders;
${HIVE_RANKING};
SET hive.auto.convert.join=false;
SET mapreduce.job.reduces=2;
CREATE TABLE ranking STORED AS ORC AS ${HIVE_RANKING};
SELECT * FROM ranking;
SET mapreduce.map.maxattempts=1;
SET hive.fetch.task.conversion=none;
SELECT assert_true(amount < 0) FROM orders;
`;

test("Hive joins in its maps and in its reduces, groups, orders, and reports a task's exception", async () => {
  const box = sandbox({ ...TABLES, "rank.sql": HIVE_SCRIPT });
  box.write({
    "conf/hive-site.xml": formatConfigurationXml({
      "datanucleus.schema.autoCreateAll": "true",
      "hive.metastore.schema.verification": "false",
      "hive.exec.counters.pull.interval": "100",
    }),
  });
  const env = {
    JAVA_HOME: process.env.JDK_8,
    HADOOP_CLASSPATH: `${box.path("conf")}:${join(libraryFolder("hive"), "*")}`,
    // Hive's processes are too short here for the optimizing compiler to repay its time.
    HADOOP_CLIENT_OPTS: `-Djava.io.tmpdir=${box.env.TMPDIR} -XX:TieredStopAtLevel=1`,
    HADOOP_ROOT_LOGGER: "ERROR,console",
  };
  // Hive cannot start `hadoop` from a path that has a space.
  const home = await fullJavaHome(box, { name: "hadoop", env });
  const { code, stdout, stderr } = await home.run(
    ["hadoop", "jar", join(libraryFolder("hive"), "hive-cli-3.1.3.jar"), "org.apache.hadoop.hive.cli.CliDriver"],
    ["-f", "rank.sql"],
  );
  expect(stdout.match(/^[a-z]{2}\t.*\n/gm)?.join(""), stderr).toBe(RANKING + RANKING);
  expect(stderr).toContain("MapredLocal task succeeded");
  expect(stderr).toMatch(/Diagnostic Messages for this Task:[^]*ASSERT_TRUE\(\): assertion failed/);
  expect(code).toBe(2);

  const states = await listJobStates(home);
  const startedJobs = [...stderr.matchAll(/^Starting Job = (job_\w+)/gm)].map(([, id]) => id);
  expect(startedJobs.map((id) => states[id])).toEqual([...Array(5).fill("SUCCEEDED"), "FAILED"]);
});
