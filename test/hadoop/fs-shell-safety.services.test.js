// No folder is ever marked complete with a part missing, however a copy, a move or a removal on S3 or HDFS ends.

import { beforeAll, expect, onTestFinished, test } from "vitest";
import { awsVariables, startMinio } from "../support/minio.js";
import { sandbox, sh } from "../support/sandbox.js";
import { startProxy, untilFileEnds } from "../support/servers.js";
import { startHdfs } from "../support/webhdfs.js";

/** More than a move copies at once, so that some are whole when part 17 is begun. */
const PARTS = Array.from({ length: 18 }, (_, index) => `part-${String(index).padStart(5, "0")}`);
const NAMES = ["_SUCCESS", ...PARTS];
const outputAt = (folder) => Object.fromEntries(NAMES.map((name) => [`${folder}/${name}`, name.slice(8)]));
const keysOf = (folder) => Object.keys(outputAt(folder));
const DENIED = { status: 403, body: "<Error><Code>AccessDenied</Code></Error>" };

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => {
  minio = await startMinio(atEnd);
});

/** A bucket that holds `out`, behind a proxy. In the shell's words, `@` stands for the bucket. */
async function s3Shell() {
  const bucket = await minio.bucket(outputAt("out"));
  const proxy = await startProxy(minio.url, onTestFinished);
  const box = sandbox(outputAt("local"));
  Object.assign(box.env, awsVariables(proxy.url));
  const start = (line) => box.start("fs", line.replaceAll("@", bucket.root).split(" "));
  const fs = (line) => start(line).done;
  const isRequest = (method, key) => (request) =>
    request.method === method && request.url.startsWith(`/${bucket.name}/${key}`);

  /** Sends the command a signal as it makes a request, and resolves once it has ended. */
  async function interrupt(line, isMoment, signal) {
    const run = start(line);
    proxy.meddle = (request) => {
      if (isMoment(request) && !run.child.killed) run.child.kill(signal);
    };
    await run.done;
    proxy.meddle = () => {};
    expect(run.child.signalCode).toBe(signal);
  }
  const files = async (prefix) => (await bucket.keys(prefix)).filter((key) => !key.endsWith("/"));
  return { bucket, proxy, box, start, fs, isRequest, interrupt, files };
}

test("a retention script keeps today's folder", async () => {
  const { fs } = await s3Shell();
  const startMs = Date.now();
  expect(Number((await fs("-stat %Y @/out")).stdout)).toBeGreaterThanOrEqual(startMs);
  const [, listed] = /^d.* (\S+ \d\d:\d\d) /m.exec((await fs("-ls @/")).stdout);
  expect(Date.parse(listed)).toBeGreaterThan(startMs - 60_000);
});

test.for(["-mv @/out @/new", "-cp @/out @/new", "-put local @/new", "-mv @/out/* @/new", "-put local/* @/new"])(
  "%s writes _SUCCESS last, and takes it from the source first",
  async (line) => {
    const { proxy, fs, files } = await s3Shell();
    if (line.includes("*")) await fs("-mkdir @/new");
    expect(await fs(line)).toMatchObject({ code: 0, stderr: "" });
    expect(await files("new")).toEqual(keysOf("new"));
    const namesIn = (pattern) => proxy.requests.flatMap((request) => pattern.exec(request)?.[1] ?? []);
    expect(namesIn(/^PUT .*\/new\/(_SUCCESS|part)/).indexOf("_SUCCESS")).toBe(PARTS.length);
    const isMove = line.startsWith("-mv");
    expect(namesIn(/^DELETE .*\/out\/(_SUCCESS|part)/).indexOf("_SUCCESS")).toBe(isMove ? 0 : -1);
    expect(await files("out")).toEqual(isMove ? [] : keysOf("out"));
  },
);

const FILLING = ["-mv @/out @/new", "-cp @/out @/new", "-put local @/new", "-moveFromLocal local @/new"];

test.for(FILLING)("%s is undone if it is interrupted or fails", async (line) => {
  const { bucket, proxy, box, fs, isRequest, interrupt } = await s3Shell();
  const isMoment = isRequest("PUT", "new/part-00006");
  await interrupt(line, isMoment, line.startsWith("-mv") ? "SIGINT" : "SIGTERM");
  expect([await bucket.keys(), box.list("local")]).toEqual([keysOf("out"), NAMES]);

  proxy.meddle = (request) => isMoment(request) && DENIED;
  expect(await fs(line)).toMatchObject({ code: 1, stderr: expect.stringContaining("part-00006 was refused") });
  expect([await bucket.keys(), box.list("local")]).toEqual([keysOf("out"), NAMES]);
});

test.for(FILLING.slice(0, 2))(
  "%s leaves no folder for Luigi if it is killed, and can be repeated",
  async (line) => {
    const { bucket, fs, isRequest, interrupt, files } = await s3Shell();
    await interrupt(line, isRequest("PUT", "new/part-00017"), "SIGKILL");
    expect(await files("new/part")).not.toEqual([]);
    expect(await files("new")).not.toContain("new/_SUCCESS");
    expect(await fs("-stat @/new")).toMatchObject({ code: 1, stderr: expect.stringContaining("No such file") });
    expect(await bucket.keys()).toEqual(keysOf("out"));

    await interrupt(line, isRequest("PUT", "new/part-00017"), "SIGKILL");
    expect(await fs(line)).toMatchObject({ code: 0 });
    expect(await files("new")).toEqual(keysOf("new"));
  },
);

test("undoing a killed move removes neither a user's file nor the last copy of a part", async () => {
  const { bucket, fs, isRequest, interrupt, files } = await s3Shell();
  await interrupt("-mv @/out @/new", isRequest("PUT", "new/part-00017"), "SIGKILL");
  await bucket.write({ "new/notes": "mine" });
  const [copied] = await files("new/part");
  await fs(`-rm @/${copied.replace("new", "out")}`);
  await fs("-ls @/new");
  expect(await files("new")).toEqual(["new/notes", copied]);
});

test("a folder that another command is filling is not there yet, and is left alone", async () => {
  const { proxy, start, fs, isRequest, files } = await s3Shell();
  const first = start("-mv @/out @/new");
  const paused = new Promise((resolve) => {
    proxy.meddle = (request) => {
      if (isRequest("PUT", "new/part-00017")(request)) resolve(first.child.kill("SIGSTOP"));
    };
  });
  await paused;
  proxy.meddle = () => {};
  expect((await fs("-test -e @/new")).code).toBe(1);
  expect((await fs("-mv @/out @/new")).stderr).toContain("Another command is writing");
  first.child.kill("SIGCONT");
  expect([(await first.done).code, await files()]).toEqual([0, keysOf("new")]);
});

test("a move whose source cannot be removed is undone, and one that is interrupted then is completed", async () => {
  const { proxy, fs, isRequest, interrupt, files } = await s3Shell();
  const isMoment = isRequest("DELETE", "out/part-00017");
  proxy.meddle = (request) => isMoment(request) && DENIED;
  expect([(await fs("-mv @/out @/new")).code, await files()]).toEqual([1, keysOf("out")]);
  await interrupt("-mv @/out @/new", isMoment, "SIGTERM");
  expect(await files()).toEqual(keysOf("new"));
});

test("a move of an output's files by a glob is undone as a whole", async () => {
  const { proxy, fs, isRequest, interrupt, files } = await s3Shell();
  await fs("-mkdir @/new");
  const isMoment = isRequest("PUT", "new/part-00006");
  await interrupt("-mv @/out/* @/new", isMoment, "SIGTERM");
  expect(await files()).toEqual(keysOf("out"));
  proxy.meddle = (request) => isMoment(request) && DENIED;
  expect([(await fs("-mv @/out/* @/new")).code, await files()]).toEqual([1, keysOf("out")]);
});

test("a copy over a complete output unmarks it first, and a removal does", async () => {
  const { proxy, fs, isRequest, files } = await s3Shell();
  await fs("-cp @/out @/other");
  proxy.meddle = (request) => isRequest("PUT", "out/part-00006")(request) && DENIED;
  expect((await fs("-put -f local/* @/out")).stderr).toContain("`local/_SUCCESS': Was not copied");
  expect(await files("out")).toEqual(keysOf("out").slice(1));

  proxy.meddle = (request) => isRequest("DELETE", "other/_SUCCESS")(request) && DENIED;
  expect([(await fs("-rm -r @/other")).code, await files("other")]).toEqual([1, keysOf("other")]);
});

test("a folder that is fetched appears whole or not at all", async () => {
  const { box, fs, isRequest, interrupt } = await s3Shell();
  await interrupt("-get @/out got", isRequest("GET", "out/part-00006"), "SIGTERM");
  expect(box.list()).toEqual(["local"]);
  await interrupt("-get @/out got", isRequest("GET", "out/part-00006"), "SIGKILL");
  expect(box.has("got")).toBe(false);
  expect([(await fs("-get @/out got")).code, box.list("got")]).toEqual([0, NAMES]);
});

test("S3 is said to keep no times, once for each command", async () => {
  const { fs } = await s3Shell();
  expect(await fs("-cp -p @/out @/new")).toMatchObject({
    code: 0,
    stderr: "cp: Warning: -p cannot keep times on S3, which dates each file when it is written\n",
  });
  expect((await fs("-touch @/out/_SUCCESS")).stderr).toContain("cannot be set");
});

test("on HDFS a folder appears whole, with its times under -p", async () => {
  const hdfs = await startHdfs({ files: outputAt("out") });
  const box = sandbox();
  box.env.HADOOP_USER_NAME = "hdfs";
  for (const node of hdfs.space.nodes.values()) node.modifiedMs = 1_000_000;
  const words = ["fs", "-cp", "-p", `${hdfs.root}/out`, `${hdfs.root}/new`];
  const run = box.start(words);
  hdfs.meddle = ({ op, path }) => {
    if (op === "OPEN" && path.endsWith("part-00006")) run.child.kill("SIGTERM");
  };
  await run.done;
  expect(hdfs.keys()).toEqual(["out/", ...keysOf("out")]);

  hdfs.meddle = () => {};
  expect([(await box.howdah(words)).code, hdfs.keys("new")]).toEqual([0, ["new/", ...keysOf("new")]]);
  expect(["/new", "/new/_SUCCESS"].map((path) => hdfs.space.nodes.get(path).modifiedMs)).toEqual([1e6, 1e6]);
});

test("an output that is copied or moved between stores is listed as before, and can be overwritten", async () => {
  const { box, bucket, fs } = await s3Shell();
  const hdfs = await startHdfs();
  box.env.HADOOP_USER_NAME = "hdfs";
  const write = (output) =>
    box.howdah("exec", "--output", output, "--overwrite", sh('echo 1 > "$HOWDAH_OUTPUT_DIR/result"'));
  await write("first");
  const places = ["first", `${bucket.root}/a`, `${bucket.root}/b`, `${hdfs.root}/c`, `${hdfs.root}/d`, "last"];
  for (const [index, place] of places.slice(1).entries())
    expect(await fs(`-cp ${places[index]} ${place}`)).toMatchObject({ code: 0 });
  await fs("-mv @/b @/moved");
  places[2] = `${bucket.root}/moved`;
  const { stdout } = await fs(`-ls -C ${places.join(" ")}`);
  expect(stdout).toBe(places.map((place) => `${place}/_SUCCESS\n${place}/result\n`).join(""));

  // A user's file does not become the job's by being copied with the output.
  box.write({ "first/notes": "mine" });
  await fs("-put first @/mixed");
  expect((await write(`${bucket.root}/mixed`)).stderr).toContain("it holds notes");
  for (const place of places.slice(1)) expect(await write(place), place).toMatchObject({ code: 0 });
});

/** Copies `from` to S3, within S3, to HDFS and back to this machine, and returns the four copies. */
async function copiesOf(from, { box, bucket, fs }) {
  const hdfs = await startHdfs();
  box.env.HADOOP_USER_NAME = "hdfs";
  const copies = [`${bucket.root}/a`, `${bucket.root}/b`, `${hdfs.root}/c`, "last"];
  for (const [index, copy] of copies.entries())
    expect(await fs(`-cp ${copies[index - 1] ?? from} ${copy}`)).toMatchObject({ code: 0 });
  return copies;
}

/** Each index writes a part, unless its file `broken-INDEX` is there. */
function writeParts(box, output, folder = ".") {
  const part = `"$HOWDAH_OUTPUT_DIR/${folder}/part-0000$HOWDAH_TASK_INDEX"`;
  const script = `test ! -e broken-$HOWDAH_TASK_INDEX && mkdir -p "$(dirname ${part})" && echo 1 > ${part}`;
  return box.howdah("exec", "--array", "0-1", "--output", output, "--overwrite", sh(script));
}

test("an edited part stays the user's in copies on other stores", async () => {
  const shell = await s3Shell();
  await writeParts(shell.box, "first");
  shell.box.write({ "first/part-00001": "edited" });
  for (const copy of await copiesOf("first", shell)) {
    expect((await writeParts(shell.box, copy)).stderr, copy).toContain("it holds part-00001");
    await shell.fs(`-rm ${copy}/part-00001`);
    expect(await writeParts(shell.box, copy), copy).toMatchObject({ code: 0 });
  }
});

test("copies of an unfinished output are unfinished, until they are overwritten", async () => {
  const shell = await s3Shell();
  shell.box.write({ "broken-1": "" });
  await writeParts(shell.box, "first");
  await shell.fs("-rm broken-1");
  for (const copy of await copiesOf("first", shell)) {
    const { stderr } = await shell.box.streaming("-input", copy, "-output", "read", "-mapper", "cat");
    expect(stderr, copy).toContain("INPUT_UNFINISHED");
    expect(await writeParts(shell.box, copy), copy).toMatchObject({ code: 0 });
    expect(await shell.fs(`-cat ${copy}/*`), copy).toMatchObject({ code: 0, stdout: "1\n1\n" });
  }
});

test("copies of a complete output leave out the files that wait to replace it", async () => {
  const shell = await s3Shell();
  const first = `${shell.bucket.root}/first`;
  await writeParts(shell.box, first);
  shell.box.write({ "broken-1": "" });
  await writeParts(shell.box, first);
  await shell.fs("-rm broken-1");
  for (const copy of await copiesOf(first, shell))
    expect(await shell.fs(`-cat ${copy}/*`), copy).toMatchObject({ code: 0, stdout: "1\n1\n" });
  expect(await writeParts(shell.box, "last")).toMatchObject({ code: 0 });
});

test("one partition of an output is not overwritten by itself", async () => {
  const { box, bucket } = await s3Shell();
  for (const table of [box.path("table"), `${bucket.root}/table`]) {
    await writeParts(box, table, "day=1");
    const { stderr } = await writeParts(box, `${table}/day=1`);
    expect(stderr).toContain(`it is a part of another job's output, ${table}.`);
  }
});

test("a NameNode's trash is used although the client has none", async () => {
  const hdfs = await startHdfs({ trashMinutes: 60, files: { a: "1", b: "2" } });
  const box = sandbox();
  box.env.HADOOP_USER_NAME = "hdfs";
  await box.howdah("fs", "-rm", `${hdfs.root}/a`);
  await box.howdah("fs", "-rm", "-skipTrash", `${hdfs.root}/b`);
  expect(hdfs.keys().filter((key) => !key.endsWith("/"))).toEqual(["user/hdfs/.Trash/Current/a"]);
  expect(hdfs.space.nodes.get("/user/hdfs/.Trash").mode).toBe(0o700);
});

test("-appendToFile on HDFS keeps the file's mode, and adds nothing twice", async () => {
  const hdfs = await startHdfs({ files: { log: "a" } });
  const box = sandbox({ more: "b" });
  box.env.HADOOP_USER_NAME = "hdfs";
  hdfs.space.nodes.get("/log").mode = 0o600;
  const append = () => box.howdah("fs", "-appendToFile", "more", `${hdfs.root}/log`);
  await Promise.all([append(), append()]);
  hdfs.meddle = ({ role }) => ({ isLost: role === "data" });
  expect((await append()).stderr).toContain("Look at the end of the file");
  expect([hdfs.read("log"), hdfs.space.nodes.get("/log").mode]).toEqual(["abbb", 0o600]);
});

test.for([1, 17 << 20])("-appendToFile of %i bytes on S3 fails rather than lose another writer's", async (size) => {
  const { box, bucket, proxy, start, fs, isRequest } = await s3Shell();
  box.write({ more: "x".repeat(size) });
  await bucket.write({ log: "first" });
  const run = start("-appendToFile more @/log");
  await new Promise((resolve) => {
    // The command is paused once the server has answered with the old bytes.
    const onAnswer = () => resolve(run.child.kill("SIGSTOP"));
    proxy.meddle = (request) => isRequest("GET", "log")(request) && { onAnswer };
  });
  proxy.meddle = () => {};
  await bucket.write({ log: "first, second" });
  run.child.kill("SIGCONT");
  expect((await run.done).stderr).toContain("was changed while it was being written");
  expect(await bucket.read("log")).toBe("first, second");
  await fs("-appendToFile more @/log");
  expect((await bucket.read("log")) === `first, second${"x".repeat(size)}`).toBe(true);
});
