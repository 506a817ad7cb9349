import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { job } from "../support/anywhere.js";
import { archiveOf, FILE } from "../support/archives.js";
import { startCluster, TestCluster } from "../support/cluster.js";
import { awsVariables, KEYS, startMinio } from "../support/minio.js";
import { sha256 } from "../support/origin.js";
import { remotePlace } from "../support/remote.js";
import { countersIn, defines, HOWDAH, sandbox, sh } from "../support/sandbox.js";
import { freePort, untilFileEnds } from "../support/servers.js";
import { contentsOf } from "../support/store-suite.js";
import { xmlOf } from "../support/webhdfs.js";

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => void (minio = await startMinio(atEnd)));

const LINES = Array.from({ length: 3000 }, (_, index) => `${(index * 7919) % 1000}\t${index}\n`).join("");
const INPUT = { "in/a.txt": LINES, "in/b c.gz": gzipSync("z\tlast\n"), "in/empty": "", "in/_hidden": "no" };
const SORT = [
  "-mapper",
  "cat",
  "-reducer",
  "cat",
  ...defines({ "mapreduce.job.reduces": 2, "mapreduce.job.maps": 3 }),
];

async function succeeds(run) {
  const end = await run.done;
  expect(end.code, end.stderr).toBe(0);
  return end;
}

describe.for(["s3", "hdfs"])("on %s", (kind) => {
  test("a local job gives the bytes that it gives on files, and a failed or killed one leaves nothing in the way", async () => {
    const box = sandbox(INPUT);
    const place = await remotePlace(kind, minio, box, INPUT);
    const streaming = (...args) =>
      box.spawn(
        [...HOWDAH, "streaming", "-input", `${place.root}/in`, "-output", `${place.root}/out`, ...args],
        place.env,
      );
    expect((await streaming("-mapper", "false", "-D", "mapreduce.map.maxattempts=1").done).code).toBe(1);
    expect(await place.keys("out")).toEqual([]);
    const killed = streaming("-mapper", "sleep 600");
    await expect.poll(() => place.keys("out/")).toContain("out/_temporary/claim.json");
    killed.child.kill("SIGKILL");
    await killed.done;

    await Promise.all([succeeds(streaming(...SORT)), box.job(SORT)]);
    expect(await contentsOf(place, "out")).toEqual(
      Object.fromEntries(box.list("out").map((name) => [name, box.read(`out/${name}`)])),
    );
    expect(await streaming(...SORT).done).toMatchObject({
      code: 5,
      stderr: expect.stringContaining("already exists"),
    });
  });

  test("partitioned Parquet gets one schema there, is overwritten, and is read back", async () => {
    const copying = (input, output) => job(`input: ${input}, output: ${output}, map: (row, emit) => emit(row)`);
    const box = sandbox({
      "write.ts": copying("jsonLines()", `parquet({ partitionBy: ["place", "year"] })`),
      "read.ts": copying("parquet()", "jsonLines()"),
    });
    const rows = ['{"n":1,"place":"FR","year":2023}\n', '{"n":1.5,"place":"a/b é","year":null}\n'];
    const place = await remotePlace(kind, minio, box, { "in/1": rows[0], "in/2": rows[1] });
    const run = (...args) => succeeds(box.spawn([...HOWDAH, "run", ...args], place.env));
    const write = [
      "write.ts",
      "--input",
      `${place.root}/in`,
      "--output",
      `${place.root}/out`,
      "--split-size",
      "64B",
    ];
    // With one slot, the first task is sure to end before the fraction is seen.
    expect((await run(...write, "--slots", "1")).stderr).toContain("1 task must run again");
    await run(...write, "--overwrite");
    expect((await place.keys("out/")).toSorted()).toEqual([
      "out/_SUCCESS",
      "out/place=FR/year=2023/part-00000.parquet",
      "out/place=a%2Fb é/year=__HIVE_DEFAULT_PARTITION__/part-00001.parquet",
    ]);
    expect((await run("read.ts", "--input", `${place.root}/out`)).stdout).toBe(rows.join(""));
  });

  test("a cluster stages there, ships from there, and runs a pipeline whose steps and result are there", async () => {
    const cluster = new TestCluster();
    const { box } = cluster;
    const shipped = {
      "lib/deep/b.txt": "folder\n",
      "tools.tgz": archiveOf("tar.gz", [["c.txt", FILE, "archive\n"]]),
      "a b.txt": "file\n",
    };
    const place = await remotePlace(kind, minio, box, { ...shipped, "words/1": "a b a\n", "words/2": "b a\n" });
    cluster.trackerArgs = ["--staging", `${place.root}/staged`];
    await cluster.startTracker([
      "env",
      ...Object.entries(place.env).flatMap((pair) => (pair[1] ? pair.join("=") : [])),
    ]);
    await cluster.startWorker("ada");
    const howdah = (...args) => succeeds(cluster.start(args, { env: { ...cluster.admin.env, ...place.env } }));
    const own = randomBytes(1_200_000);
    box.write({
      own,
      "steps.ts": `import { defineJob, definePipeline } from "howdah";
        export default definePipeline((steps) => {
          const counts = steps.job("count", defineJob({ map: (line, emit) => line.split(" ").forEach((word) => emit(word, 1)), combine: (a, b) => a + b }));
          return steps.job("shout", defineJob({ map: (line, emit) => emit(line.toUpperCase()) }), { input: counts });
        });`,
    });

    const files = [
      "--files",
      `own,${place.root}/a b.txt#a,${place.root}/lib`,
      "--archives",
      `${place.root}/tools.tgz#tools`,
    ];
    await howdah(
      "exec",
      files,
      "--output",
      `${place.root}/made`,
      sh('(cat a lib/deep/b.txt tools/c.txt; sha256sum < own) > "$HOWDAH_OUTPUT_DIR/all"'),
    );
    expect(await contentsOf(place, "made")).toEqual({
      _SUCCESS: "",
      all: `file\nfolder\narchive\n${sha256(own)}  -\n`,
    });
    expect(await place.keys("staged/")).toEqual([`staged/${Buffer.from("admin").toString("hex")}/${sha256(own)}`]);

    await howdah("run", "steps.ts", "--input", `${place.root}/words/*`, "--output", `${place.root}/out`);
    expect([await place.keys("out"), await place.read("out/part-00000")]).toEqual([
      ["out/_SUCCESS", "out/part-00000"],
      "A\t3\nB\t2\n",
    ]);
    expect((await howdah("exec", "--each-file", `${place.root}/words`, "--", "echo")).stdout).toBe(
      `${place.root}/words/1\n${place.root}/words/2\n`,
    );
  });
});

test("S3 is found by Hadoop's properties or an AWS profile, and a program gets the keys but not the properties", async () => {
  const box = sandbox();
  const bucket = await minio.bucket({ in: "line\n" });
  const none = {
    ...awsVariables(undefined, {}),
    AWS_CONFIG_FILE: box.path("aws-config"),
    AWS_SHARED_CREDENTIALS_FILE: box.path("aws-keys"),
  };
  box.write({
    "conf/core-site.xml": xmlOf({
      "fs.s3a.endpoint": minio.url.slice(7),
      "fs.s3a.connection.ssl.enabled": false,
      "fs.s3a.access.key": "other",
      [`fs.s3a.bucket.${bucket.name}.access.key`]: KEYS.accessKeyId,
    }),
    "aws-config": `[profile lab]\r\nregion = us-east-1\r\nendpoint_url = ${minio.url}\r\n`,
    "aws-keys": `[lab]\naws_access_key_id=${KEYS.accessKeyId}\naws_secret_access_key = ${KEYS.secretAccessKey}\n`,
    "job.ts": job("map: (line, emit) => emit(line, process.env.AWS_ACCESS_KEY_ID)"),
  });
  const root = `s3a://${bucket.name}`;
  const words = [
    "-input",
    `${root}/in`,
    "-output",
    `${root}/out`,
    "-reducer",
    "NONE",
    "-mapper",
    `sh -c "env | grep -e testsecret -e ^mapreduce_map_input_file | sort"`,
  ];
  await succeeds(
    box.spawn([...HOWDAH, "streaming", "-D", `fs.s3a.secret.key=${KEYS.secretAccessKey}`, ...words], {
      ...none,
      HADOOP_CONF_DIR: box.path("conf"),
    }),
  );
  expect(await bucket.read("out/part-00000")).toBe(
    `AWS_SECRET_ACCESS_KEY=testsecret\t\nmapreduce_map_input_file=${root}/in\t\n`,
  );
  const run = (env, input = `${bucket.root}/in`) =>
    box.spawn([...HOWDAH, "run", "job.ts", "--input", input], { ...none, ...env });
  expect((await succeeds(run({ AWS_PROFILE: "lab" }))).stdout).toBe("line\ttestuser\n");

  const refusals = [
    [{ AWS_PROFILE: "typo", AWS_ENDPOINT_URL: minio.url }, undefined, 'the profile "typo" gives no keys'],
    [{ AWS_ENDPOINT_URL: minio.url }, undefined, "was refused without keys"],
    [{ AWS_PROFILE: "lab" }, "s3://no-such-bucket/in", "There is no bucket named no-such-bucket"],
    // Another test's server may take a free port of 127.0.0.1 while the job is retrying it.
    [{ AWS_PROFILE: "lab", AWS_ENDPOINT_URL: `http://127.0.0.2:${await freePort()}` }, undefined, "ECONNREFUSED"],
    [{}, "hdfs:///in", "fs.defaultFS names none either"],
    [{}, "s3://key:secret@bucket/in", "A location has a user or a key in it."],
  ];
  for (const [{ code, stderr }, message] of await Promise.all(
    refusals.map(async ([env, input, text]) => [await run(env, input).done, text]),
  ))
    expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
});

test("a runner that loads a TypeScript job before it first calls S3 passes on no warning of the SDK's", async () => {
  const bucket = await minio.bucket({ "in/1": "a\n", "in/2": "b\n" });
  const box = sandbox({
    "job.ts": `import { defineJob } from "howdah"; export default defineJob({ map: (line, emit) => emit(line) });`,
  });
  const words = ["run", "job.ts", "--input", `${bucket.root}/in`, "--split-size", "2B", "--slots", "2"];
  expect(await succeeds(box.spawn([...HOWDAH, ...words], minio.env))).toMatchObject({
    stdout: "a\nb\n",
    stderr: expect.not.stringContaining("Warning"),
  });
});

test("maps go to the workers that have their blocks", async () => {
  const cluster = await startCluster();
  const { hdfs, env } = await remotePlace("hdfs", minio, cluster.box, { in: LINES });
  const [{ host }] = await cluster.admin.workers.list();
  Object.assign(hdfs, {
    blockBytes: Math.ceil(LINES.length / 3),
    hostsOf: (_path, block) => [block < 2 ? `${host.toUpperCase()}.example.org` : "elsewhere"],
  });
  cluster.configure({ localityDelay: "100ms" });
  await cluster.admin.reloadSettings();
  const { stderr } = await succeeds(
    cluster.start(["streaming", "-input", "hdfs:///in", "-output", "hdfs:///out", ...SORT], {
      env: { ...cluster.admin.env, ...env },
    }),
  );
  expect(countersIn(stderr)["Job Counters "] ?? countersIn(stderr)["Job Counters"]).toMatchObject({
    "Data-local map tasks": "2",
    "Other local map tasks": "1",
  });
});
