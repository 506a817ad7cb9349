import { chmodSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { javaHome, jobJar } from "../support/java.js";
import { awsVariables, KEYS, startMinio } from "../support/minio.js";
import { countersIn, sandbox } from "../support/sandbox.js";
import { startProxy, untilFileEnds } from "../support/servers.js";
import { startHdfs, xmlOf } from "../support/webhdfs.js";

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => void (minio = await startMinio(atEnd)));

const ON_LOCAL_PATHS = { options: ["--default-fs", "/"] };
const SLOW = { timeout: 120_000, interval: 50 };
const SITE = { "site.colour": "green", "site.db.password": "from-the-site" };

const useFiles = async (...words) => ["hadoop", "jar", await jobJar("files"), "UseFiles", ...words];
const linesOf = (text, separator) =>
  Object.fromEntries(
    text
      .trimEnd()
      .split("\n")
      .map((line) => line.split(separator)),
  );

/** Each returns a home whose default file system is of that kind. */
const HOMES = {
  "a folder": (box) => javaHome(box, { name: "the höme's 100%", env: { HADOOP_CONF_DIR: box.path("conf") } }),
  async "a bucket prefix, in a cluster whose worker has no keys"(box) {
    await startCluster({ box });
    const bucket = await minio.bucket();
    const keys = { "fs.s3a.access.key": KEYS.accessKeyId, "fs.s3a.secret.key": KEYS.secretAccessKey };
    box.write({ "conf/core-site.xml": xmlOf({ ...SITE, ...keys, "fs.s3a.endpoint": minio.url }) });
    const env = { ...awsVariables(minio.url, {}), HADOOP_CONF_DIR: box.path("conf") };
    return javaHome(box, {
      options: ["--tracker", "tracker/admin.env", "--default-fs", `s3a://${bucket.name}/lake`],
      env,
    });
  },
  async HDFS(box) {
    const hdfs = await startHdfs({ active: 1 });
    box.write({ ...hdfs.siteFiles(), "conf/core-site.xml": xmlOf({ ...SITE, "fs.defaultFS": "hdfs://lake" }) });
    return javaHome(box, { env: { HADOOP_CONF_DIR: box.path("conf") } });
  },
};

test.each(Object.keys(HOMES))("on %s, drivers and tasks see the files that `hadoop fs` sees", async (kind) => {
  const expected = {
    "read side": "beside",
    "read hdfs:///user/alice/side": "beside",
    "read s3a://another-bucket/file": "HowdahException",
    "site site.colour": "green",
    "job site.db.password": "from-the-site",
    "job job.db.password": "from-the-job",
    "job fs.s3a.secret.key": "null",
    "shipped green": "true",
    "shipped from-the-": "false",
    [`shipped ${KEYS.secretAccessKey}`]: "false",
    "cache 0": "local words",
    "link wörds": "local words",
    "link side": "beside",
    "leaveOpen sub/extra": "written",
  };
  const box = sandbox({
    "conf/core-site.xml": xmlOf(SITE),
    "ïn 50%/cömmands": Object.keys(expected).join("\n"),
    wörds: "local words",
    side: "beside",
  });
  const home = await HOMES[kind](box);
  await home.sh("hadoop fs -mkdir -p /user/alice; hadoop fs -put side 'ïn 50%' .");

  const options = ["-Dtest.rules=true", "-Djob.db.password=from-the-job"];
  const files = ["-files", "wörds,hdfs:///user/alice/side"];
  const { code, stdout, stderr } = await home.run(await useFiles(...options, ...files, "ïn 50%", "/öut 50%"));
  expect(code, stderr).toBe(0);
  expect(linesOf(stdout, "=")).toEqual({
    absolute: "beside",
    withScheme: "beside",
    createAgain: "FileAlreadyExistsException",
    openMissing: "FileNotFoundException",
    listMissing: "FileNotFoundException",
    aboveRoot: "InvalidPathException",
    deleteFull: "PathIsNotEmptyDirectoryException",
    deleteRoot: "false",
    renameOntoFile: "false",
    renameIntoItself: "false",
    renameIntoFolder: "true",
    emptiedFolder: "true",
    renameFolder: "true",
    appended: "one+",
    glob: "a,c,other",
    seeks: "true",
    fileContext: "three",
    delete: "true",
  });
  expect(linesOf(await home.output("hadoop", "fs", "-cat", "/öut 50%/part-*"), "\t")).toEqual(expected);
  expect(await home.sh("hadoop fs -cat '/öut 50%/sub/extra'; echo; hadoop fs -ls -C '/öut 50%'")).toBe(
    "unclosed\n/öut 50%/_SUCCESS\n/öut 50%/part-m-00000\n/öut 50%/sub\n",
  );
  const inputBytes = statSync(box.path("ïn 50%/cömmands")).size;
  expect(countersIn(stderr)["File Input Format Counters "]["Bytes Read"]).toBe(String(inputBytes));
  await expect.poll(box.leftovers).toEqual([]);
});

/** Refuses the writes of objects for which `isRefused(target)` is true. */
async function s3WithRefusedWrites(box, isRefused) {
  const bucket = await minio.bucket({ "in/a": "first\nleaveOpen sub/a", "in/b": "second" });
  const proxy = await startProxy(minio.url);
  proxy.meddle = ({ method, url }) =>
    method === "PUT" && isRefused(url) ? { status: 403, body: "<Error><Code>AccessDenied</Code></Error>" } : null;
  const home = await javaHome(box, { env: awsVariables(proxy.url) });
  return { bucket, home, job: await useFiles(`s3a://${bucket.name}/in`, `s3://${bucket.name}/out`) };
}

test("on S3, a commit that fails before its marker is repeated", async () => {
  let markerWrites = 0;
  const { bucket, home, job } = await s3WithRefusedWrites(sandbox(), (target) => {
    if (!target.includes("out/_SUCCESS")) return false;
    markerWrites++;
    return markerWrites === 1;
  });
  const { code, stderr } = await home.run(job);
  expect(code, stderr).toBe(0);
  expect(markerWrites).toBe(2);
  expect(await bucket.keys("out")).toEqual(["out/_SUCCESS", "out/part-m-00000", "out/part-m-00001", "out/sub/a"]);
  expect(await bucket.read("out/part-m-00001")).toBe("second\tsecond\n");
});

test("on S3, a job whose commit cannot be completed leaves no output", async () => {
  const { bucket, home, job } = await s3WithRefusedWrites(sandbox(), (target) =>
    target.includes("out/part-m-00001"),
  );
  const { code, stderr } = await home.run(job);
  expect(code, stderr).toBe(1);
  expect(await bucket.keys("out")).toEqual([]);
});

test("Java jobs and Howdah's other jobs read and replace each other's output, with the user's umask", async () => {
  const box = sandbox({ "in/a:b": "x\n", "shared/.keep": "" });
  chmodSync(box.path("shared"), 0o2770);
  const home = await javaHome(box, ON_LOCAL_PATHS);
  await box.job("-mapper", "cat", "-numReduceTasks", "0");
  box.write({ "out/.part-00000.crc": "stale", "out/with:colon": "y\n" });

  const recursively = "-Dmapreduce.input.fileinputformat.input.dir.recursive=true";
  const job = await useFiles(recursively, "out", "shared/java");
  await home.output("sh", "-c", 'umask 007; exec "$@"', "sh", job);
  expect(readdirSync(box.path("shared/java"))).toEqual(["_SUCCESS", "part-m-00000", "part-m-00001"]);
  expect(statSync(box.path("shared/java")).mode & 0o7777).toBe(0o2770);
  expect(statSync(box.path("shared/java/part-m-00000")).mode & 0o7777).toBe(0o660);

  await box.streaming("-input", "shared/java", "-output", "letters", "-mapper", "cut -c1", "-reducer", "cat");
  expect(box.read("letters/part-00000")).toBe("x\t\ny\t\n");
  const replacing = ["-input", "in", "-output", "shared/java", "--overwrite", "-mapper", "cat"];
  expect((await box.streaming(replacing)).code).toBe(0);
  expect(box.list("shared/java")).toEqual(["_SUCCESS", "part-00000"]);
});

test("a running job keeps others out of its folder, and the next driver cleans up after a kill -9", async () => {
  const box = sandbox();
  box.write({ in: `wait ${box.path("gate")}` });
  const home = await javaHome(box, ON_LOCAL_PATHS);
  const job = await useFiles("in", "out");
  const killed = home.start(["setsid", job]);
  await expect.poll(() => box.has("gate.started"), SLOW).toBe(true);
  const rival = await box.streaming("-input", "in", "-output", "out", "--overwrite", "-mapper", "cat");
  expect(rival.stderr).toContain("OUTPUT_EXISTS");
  process.kill(-killed.child.pid, "SIGKILL");
  await killed.done;
  expect(box.has("out/_temporary/1")).toBe(true);

  box.write({ gate: "" });
  await home.output(job);
  expect(box.list("out")).toEqual(["_SUCCESS", "part-m-00000"]);
  await expect.poll(box.leftovers).toEqual([]);
});

test("a driver that loads the home's own fs.defaultFS is refused, since it would see the wrong files", async () => {
  const box = sandbox({ in: "x" });
  const home = await javaHome(box, { name: "home" });
  const { code, stderr } = await home.run(await useFiles("-conf", "home/etc/hadoop/core-site.xml", "in", "out"));
  expect(code).toBe(1);
  expect(stderr).toContain("Pass -fs hdfs:///");
  expect(box.has("out")).toBe(false);
});

test("a job that fails before it is submitted leaves nothing in the history", async () => {
  const box = sandbox();
  const home = await javaHome(box);
  const { code, stderr } = await home.run(await useFiles("missing", "out"));
  expect(code).toBe(1);
  expect(stderr).toContain("Input path does not exist: hdfs:/user/alice/missing");
  const names = readdirSync(join(box.root, "state"), { recursive: true });
  expect(names.filter((name) => name.includes("job_"))).toEqual([]);
  await expect.poll(box.leftovers).toEqual([]);
});
