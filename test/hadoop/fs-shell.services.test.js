// Howdah's file shell against Hadoop's own, and against itself on each store.

import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startMinio } from "../support/minio.js";
import { hadoopHome } from "../support/hadoop-home.js";
import { PROJECT, sandbox } from "../support/sandbox.js";
import { startHdfs, xmlOf } from "../support/webhdfs.js";
import { startCluster } from "../support/cluster.js";
import { FILES, ON_ANY_STORE, ON_LOCAL_FILES } from "./fs-shell-script.js";

/** One process for all the commands, as on Hadoop's side. */
const RUN_OURS = `
import { readFileSync } from "node:fs";
import { runHadoopTool } from ${JSON.stringify(join(PROJECT, "dist/lib/hadoop.js"))};
for (const stream of [process.stdout, process.stderr]) stream.setMaxListeners(0);
for (const line of readFileSync(process.argv[1], "utf8").split("\\n")) {
  process.stdout.write("exit " + (await runHadoopTool("hadoop", ["fs", ...line.split("\\t")])) + "\\0");
  process.stderr.write("\\0");
}`;
const OURS = [process.execPath, "--input-type=module", "-e", RUN_OURS];

/** Each command with what it printed, leaving out the usage, the time of day and the size of a folder. */
async function transcript(box, program, commands, env) {
  const script = join(box.root, "script");
  writeFileSync(script, commands.map((words) => words.join("\t").replaceAll("@", box.dir)).join("\n"));
  const { code, stdout, stderr } = await box.spawn([...program, script], {
    HADOOP_CONF_DIR: "",
    HADOOP_HOME: "",
    ...env,
  }).done;
  expect(code, stderr).toBe(0);
  const outputs = stdout.split("\0");
  const errors = stderr.split("\0");
  const steady = (text) =>
    text.replace(/ \d{4}-\d\d-\d\d \d\d:\d\d /g, " TIME ").replace(/^(d\S{9} +- \S+ +\S+) .* TIME/gm, "$1 TIME");
  return commands.map(
    (words, index) => `$ ${words.join(" ")}\n${errors[index].split(/^(Usage|Run)\b/m)[0]}${steady(outputs[index])}`,
  );
}

const treeOf = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => !name.endsWith(".crc"))
    .toSorted()
    .map((name) => [name, statSync(join(folder, name)).isFile() && readFileSync(join(folder, name), "latin1")]);

test("on local files, it prints and does what Hadoop's does", async () => {
  const box = sandbox(FILES);
  writeFileSync(join(box.root, "core-site.xml"), "<configuration/>");
  const jars = readdirSync(process.env.HADOOP_JARS).filter((name) =>
    /^(hadoop-client|slf4j-api|jcl-over)/.test(name),
  );
  const classPath = [box.root, ...jars.map((name) => join(process.env.HADOOP_JARS, name))].join(":");
  const java = [
    "java",
    "-Dslf4j.internal.verbosity=ERROR",
    "-cp",
    classPath,
    join(PROJECT, "test/hadoop/RunFsShell.java"),
  ];
  const commands = [...ON_ANY_STORE, ...ON_LOCAL_FILES];

  const hadoops = [await transcript(box, java, commands), treeOf(box.dir)];
  for (const name of box.list()) rmSync(box.path(name), { recursive: true });
  box.write(FILES);
  expect([await transcript(box, OURS, commands), treeOf(box.dir)]).toEqual(hadoops);
});

const STORES = {
  async S3() {
    const minio = await startMinio(onTestFinished);
    const { AWS_ENDPOINT_URL: _endpoint, AWS_ENDPOINT_URL_S3: _same, ...env } = minio.env;
    return { root: `s3a://${(await minio.bucket()).name}/a prefix`, env, site: { "fs.s3a.endpoint": minio.url } };
  },
  async HDFS() {
    return { root: (await startHdfs()).root, env: { HADOOP_USER_NAME: "hdfs" }, site: {} };
  },
};

test.for(Object.keys(STORES))("on %s, it does what it does on local files, in tasks too", async (name) => {
  const { root, env, site } = await STORES[name]();
  const box = sandbox(FILES);
  const cluster = await startCluster({ box: sandbox() });
  const home = await hadoopHome(box, {
    name: "../home",
    options: ["--default-fs", root, "--tracker", cluster.box.path("tracker/admin.env")],
    env,
  });
  box.write({ "../home/etc/hadoop/hdfs-site.xml": xmlOf(site) });
  await home.sh("hdfs dfs -mkdir -p . && hdfs dfs -put in note .");
  const remote = await transcript(box, OURS, ON_ANY_STORE, {
    HADOOP_USER_NAME: "alice",
    ...env,
    HADOOP_HOME: home.dir,
  });
  expect(remote).toEqual(await transcript(box, OURS, ON_ANY_STORE));

  box.write({ "map.sh": "hadoop fs -cat log; cat" });
  const script = `echo first | hdfs dfs -put - log; hdfs dfs -appendToFile note log
    mapred streaming -files map.sh -cacheFile 'note#n' -input in/a.txt -output out -mapper 'sh map.sh' -reducer 'cat - n'
    hdfs dfs -getmerge out /dev/stdout; hdfs dfs -get out copied; ls copied`;
  expect((await home.sh(script)).replaceAll("\t", "")).toBe(
    "a note\nfirst\none\ntwo\na note\n_SUCCESS\npart-00000\n",
  );
});

test("with fs.trash.interval, what is removed goes to the trash until that is emptied", async () => {
  const home = await hadoopHome(sandbox(FILES));
  const fs = "hadoop fs -Dfs.trash.interval=60";
  const script = `${fs} -put in note /tmp; ${fs} -rm -r /tmp/in; ${fs} -rm -skipTrash /tmp/note; ${fs} -expunge
    ${fs} -cat '.Trash/2*/tmp/in/a.txt'; ${fs} -expunge -immediate; ${fs} -ls -R -C /tmp .Trash`;
  expect(await home.sh(script)).toBe("Deleted /tmp/note\none\ntwo\n");
});

test("links are counted and removed without harm to what they lead to", async () => {
  const box = sandbox({ "kept/file": "12345", "tree/own": "1" });
  const home = await hadoopHome(box, { options: ["--default-fs", "/"] });
  const script = `ln -s ../kept/file tree/file; ln -s .. tree/loop; ln -s kept link
    hadoop fs -du -s tree; hadoop fs -chmod -R 700 tree; hadoop fs -rm -r tree link; hadoop fs -stat %a,%b kept/file`;
  expect(await home.sh(script)).toBe("6  6  tree\nDeleted tree\nDeleted link\n644,5\n");
});
