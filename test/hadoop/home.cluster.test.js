import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { gated, startCluster, stop } from "../support/cluster.js";
import { hadoopHome, messagesIn } from "../support/hadoop-home.js";
import { defines, IN_OUT, sandbox } from "../support/sandbox.js";

const JOB = [...IN_OUT, "-mapper", "cat"];
const rowsIn = (table) =>
  table
    .trimEnd()
    .split("\n")
    .slice(1)
    .map((line) => line.split("\t").map((cell) => cell.trim()));

test("a script written for HDFS runs on one machine, under cron's empty environment", async () => {
  const box = sandbox({ words: "b\na\nb\n", "lib/util.jar": "" });
  const home = await hadoopHome(box);
  box.write({
    "map.sh": 'hdfs dfs -cat side/note; echo "$CLASSPATH $(ls util.jar)"; cat',
    "nightly.sh": `bin=$1/bin
"$bin/hdfs" dfs -mkdir -p /data/in side
"$bin/hdfs" dfs -put words /data/in
echo note | "$bin/hadoop" fs -put - side/note
"$bin/hadoop" jar /usr/lib/hadoop-mapreduce/hadoop-streaming*.jar -files map.sh -libjars 'lib/*' -input hdfs:///data/in -output out -mapper 'sh map.sh' -reducer 'uniq -c' 2> log
"$bin/hadoop" fs -test -e out/_SUCCESS
"$bin/hadoop" fs -getmerge out result`,
  });
  const { XDG_STATE_HOME, XDG_CACHE_HOME, XDG_CONFIG_HOME } = box.env;
  const kept = Object.entries({ XDG_STATE_HOME, XDG_CACHE_HOME, XDG_CONFIG_HOME }).map((pair) => pair.join("="));
  await home.output("env", "-i", kept, "/bin/sh", "-e", "nightly.sh", home.dir);
  expect(box.read("result").replace(/^ +|\t$/gm, "")).toBe("1 ./util.jar:. util.jar\n1 a\n2 b\n1 note\n");
  expect([box.has("out"), box.has("the home's folder/data/data/in/words")]).toEqual([false, true]);

  const id = /Running job: (\S+)/.exec(box.read("log"))[1];
  expect(
    await home.output(
      "mapred",
      "job",
      "-counter",
      id,
      "org.apache.hadoop.mapreduce.TaskCounter",
      "MAP_INPUT_RECORDS",
    ),
  ).toBe("3\n");
});

test("a job that cannot start ends with Hadoop's exit code, and says what to do", async () => {
  const box = sandbox({ in: "a\n", "bad.xml": "<configuration>" });
  const home = await hadoopHome(box, { options: ["--default-fs", "/"] });
  const streaming = ["mapred", "streaming"];
  const cases = [
    [[streaming, JOB, "-reduer", "cat"], 1, "Did you mean -reducer?"],
    [
      [streaming, JOB, "-partitioner", "com.example.ByDay"],
      1,
      "--java` makes. There is also a way without Java. Have the mapper print",
    ],
    [[streaming, JOB, "-files", "gone.py"], 2, "gone.py, which the job ships"],
    [[streaming, JOB, "-conf", "bad.xml"], 3, "not well-formed"],
    [[streaming, "-input", "gone", "-output", "out", "-mapper", "cat"], 5, "Error Launching job : "],
    [[streaming, "-input", "in", "-output", ".", "-mapper", "cat"], 5, "already exists"],
    [["hadoop", "jar", "examples.jar", "wordcount"], 255, "--java` once, or give that command --hadoop-libs"],
    [["yarn", "jar", "my-streaming-app.jar", "com.example.Main"], 255, "The class com.example.Main"],
    [["hadoop", "distcp", "a", "b"], 1, "hadoop fs -cp"],
    [["yarn", "install"], 1, "yarnpkg"],
  ];
  for (const [words, code, text] of cases)
    expect(await home.run(...words), words.join(" ")).toMatchObject({
      code,
      stderr: expect.stringContaining(text),
    });
});

test("making a home again keeps what was put in it, and no other folder is taken over", async () => {
  const box = sandbox({ "real/bin/hadoop": "mine" });
  const home = await hadoopHome(box, { name: "home" });
  const site = `${home.dir}/etc/hadoop/core-site.xml`;
  writeFileSync(
    site,
    readFileSync(site, "utf8").replace(
      "<configuration>",
      "$&<!-- Ours. --><property><name>a</name><value>1</value></property>",
    ),
  );
  renameSync(home.dir, box.path("moved"));
  expect(await box.spawn(["moved/bin/hadoop", "fs", "-ls"]).done).toMatchObject({ code: 127, stdout: "" });
  const moved = await hadoopHome(box, { name: "moved", options: ["--default-fs", "R&D [1]"] });
  expect(
    await moved.sh(
      "hdfs getconf -confKey a; hdfs getconf -confKey fs.default.name; hadoop fs -touchz /x; hadoop fs -ls -C '/x*'",
    ),
  ).toBe(`1\nfile://${box.dir}/R&D [1]\n/x\n`);
  expect(box.read("moved/etc/hadoop/core-site.xml")).toContain("<!-- Ours. -->");
  expect(await moved.run("hadoop", "fs", "-rm", "-r", "/tmp/../..")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("root"),
  });
  expect(box.list("R&D [1]")).toEqual(["tmp", "user", "x"]);
  expect(await box.howdah("hadoop-home", "real")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("FOLDER_UNUSABLE"),
  });
  expect(box.read("real/bin/hadoop")).toBe("mine");
});

test("a pinned home never runs a job here, and sends no token that is another tracker's", async () => {
  const box = sandbox({ in: "a\n" });
  const cluster = await startCluster({ box, workers: 0 });
  const home = await hadoopHome(box, { options: ["--tracker", cluster.url, "--default-fs", "/"] });
  const submit = (env, ...more) => home.start(["mapred", "streaming", JOB, more], env).done;
  const refused = (text) => ({ code: 5, stdout: "", stderr: expect.stringContaining(text) });

  expect(home.made.stderr).toContain("howdah login");
  expect(await submit({})).toEqual(refused("no token for it"));
  expect(await submit({ ...cluster.admin.env, HOWDAH_TRACKER: `${cluster.url}/other` })).toEqual(
    refused("no token for it"),
  );
  expect(await submit(cluster.admin.env, "--local")).toEqual(refused("is pinned"));
  expect(await submit(cluster.admin.env, "-Dmapred.job.queue.name=none")).toEqual(refused("QUEUE_UNKNOWN"));
  expect((await submit({ HOWDAH_TOKEN: cluster.token }, "-background")).code).toBe(0);
  box.write({ "admin.env.txt": box.read("tracker/admin.env") }); // As a browser or Notepad saves it.
  await box.howdah("login", "admin.env.txt");
  expect(await home.output("mapred", "job", "-list")).toMatch(/^Total jobs:1\n/);
  const byName = await box.howdah(
    "hadoop-home",
    "other",
    "--tracker",
    cluster.url.replace("127.0.0.1", "localhost"),
  );
  expect(byName.stderr).toContain(`Yours is for ${cluster.url}.`);
  await stop(cluster.tracker);
  expect((await home.run("mapred", "job", "-list")).code).toBe(255);
  expect(box.has("out")).toBe(false);
});

test("mapred and yarn show and stop a cluster's jobs, for those who may", async () => {
  const box = sandbox({ in: "a\n" });
  const cluster = await startCluster({
    box,
    workerArgs: ["--shared-account"],
    settings: { queues: { default: {}, etl: { submit: ["admin"] } } },
  });
  const ann = await cluster.addUser("ann");
  const bob = await cluster.addUser("bob");
  const home = await hadoopHome(box, { options: ["--default-fs", "/"], env: ann.env });
  const asBob = (...words) => home.start(words, bob.env).done;
  box.write({ "map.sh": `hadoop version >&2; ${gated(box)}` });
  const job = home.start([
    "mapred",
    "streaming",
    IN_OUT,
    "-file",
    "map.sh",
    "-mapper",
    "sh map.sh",
    defines({ "mapred.job.name": "two\nlines" }),
  ]);
  await cluster.started();
  const [{ id }] = await cluster.jobs.list();
  const app = id.replace("job", "application");
  const attempt = `${id.replace("job", "attempt")}_m_000000_0`;

  const [jobHeadings, jobRow] = rowsIn(await home.output("mapred", "job", "-list"));
  expect(Object.fromEntries(jobHeadings.map((name, index) => [name, jobRow[index]]))).toMatchObject({
    JobId: id,
    JobName: "two\\x0alines",
    State: "RUNNING",
    UserName: "ann",
    Queue: "default",
    UsedContainers: "1",
  });
  expect(rowsIn(await home.output("yarn", "application", "-list"))[1].slice(0, 7)).toEqual([
    app,
    "two\\x0alines",
    "MAPREDUCE",
    "ann",
    "default",
    "RUNNING",
    "UNDEFINED",
  ]);
  expect(
    await home.sh(
      `mapred job -set-priority ${id} HIGH; mapred job -list-attempt-ids ${id} MAP running; mapred job -fail-task ${attempt}`,
    ),
  ).toBe(`Changed job priority.\n${attempt}\nKilled task ${attempt} by failing it\n`);
  await cluster.started(2);
  await expect.poll(() => job.stderr).toContain(`Task Id : ${attempt}, Status : FAILED`);
  expect(await home.output("mapred", "job", "-events", id, "0", "10")).toContain(
    `Number of events (from 0) are: 1\nFAILED ${attempt} ${cluster.url}`,
  );
  expect(
    await home.output(
      "yarn",
      "logs",
      "-containerId",
      `${id.replace("job", "container")}_01_000002`,
      "-log_files",
      "stderr",
      "-size",
      "12",
    ),
  ).toMatch(
    /^Container: container_\S+ on ada\n[^]*\nLogType:stderr\n[^]*\nLogContents:\nHadoop 3.4.2\nEnd of LogType:stderr\n\*+\n\n$/,
  );
  expect(
    await home.sh("mapred queue -showacls; mapred queue -info root.default -showJobs; yarn node -list"),
  ).toMatch(
    /default {2}SUBMIT_APPLICATIONS\netl {2}\n={22}\nQueue Name : default \nQueue State : running \n.*\nTotal jobs:1\n[^]*Total Nodes:1\n.*\n *ada:\d+\t +RUNNING/,
  );

  expect((await asBob("yarn", "application", "-list", "-appStates", "ALL")).stdout).toMatch(/\):0\n/);
  for (const words of [
    ["mapred", "job", "-kill", id],
    ["yarn", "logs", "-applicationId", app],
  ])
    expect(await asBob(...words)).toEqual({
      code: 255,
      stdout: "",
      stderr: expect.stringContaining("ACCESS_DENIED"),
    });

  expect(await home.output("yarn", "application", "-kill", app)).toBe(`Killing application ${app}\n`);
  const { code, stderr } = await job.done;
  expect([code, messagesIn(stderr).at(-4)]).toEqual([
    1,
    `Job ${id} failed with state KILLED due to: Kill job ${id} received from ann`,
  ]);
  expect(await home.output("yarn", "application", "-status", app)).toMatch(
    /\tApplication Priority : 4\n[^]*\tState : KILLED\n\tFinal-State : KILLED\n/,
  );
  expect(await home.output("hadoop", "job", "-status", id)).toMatch(
    /Number of maps: 1\n[^]*map\(\) completion: 0\.0\n[^]*Job state: KILLED\n[^]*Failed map tasks=1/,
  );
  expect(await home.run("mapred", "job", "-status", "job_1_0001")).toMatchObject({
    code: 255,
    stdout: "Could not find job job_1_0001\n",
  });
});
