// A real YARN on this machine: a ResourceManager and a NodeManager, with Hadoop's default resources and heartbeats.
// An application master listens on every interface, so YARN and its clients run in a network namespace of their own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ENVIRONMENT } from "./measure.js";

const START_TIMEOUT_MS = 300_000;
const LOG_SETTINGS = `log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
`;

/** The processes have a namespace too, so that the containers end when `unshare` does. */
const UNSHARE_OPTIONS = ["--map-root-user", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"];
const START_SCRIPT = `set -e
ip link set lo up
hostname localhost
daemon() { java --add-opens java.base/java.lang=ALL-UNNAMED "org.apache.hadoop.yarn.server.$1"; }
daemon resourcemanager.ResourceManager &
daemon nodemanager.NodeManager &
wait`;

function writeSettings(folder, classPath) {
  const files = {
    "core-site.xml": { "hadoop.tmp.dir": join(folder, "tmp") },
    "yarn-site.xml": {
      "yarn.resourcemanager.hostname": "localhost",
      "yarn.resourcemanager.connect.retry-interval.ms": 500,
      "yarn.nodemanager.aux-services": "mapreduce_shuffle",
      "yarn.nodemanager.log-dirs": join(folder, "logs"),
      "yarn.nodemanager.vmem-check-enabled": false,
    },
    "mapred-site.xml": {
      "mapreduce.framework.name": "yarn",
      "mapreduce.application.classpath": classPath,
      "yarn.app.mapreduce.am.staging-dir": join(folder, "staging"),
    },
    "capacity-scheduler.xml": {
      "yarn.scheduler.capacity.root.queues": "default",
      "yarn.scheduler.capacity.root.default.capacity": 100,
    },
  };
  for (const [file, properties] of Object.entries(files)) {
    const elements = Object.entries(properties).map(
      ([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`,
    );
    writeFileSync(join(folder, file), `<configuration>${elements.join("")}</configuration>`);
  }
  writeFileSync(join(folder, "log4j.properties"), LOG_SETTINGS);
}

/** Calls `work` with a function that returns the command which runs one of Hadoop's examples on the YARN. */
export async function withYarn(root, hadoop, work) {
  const folder = join(root, "yarn");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  const classPath = `${folder}:${hadoop.fetchYarn()}`;
  writeSettings(folder, classPath);

  const logFile = join(folder, "daemons.log");
  writeFileSync(logFile, "");
  const daemons = spawn("unshare", [...UNSHARE_OPTIONS, "sh", "-c", `exec >daemons.log 2>&1\n${START_SCRIPT}`], {
    cwd: folder,
    env: { ...ENVIRONMENT, CLASSPATH: classPath, HADOOP_HOME: folder, JAVA_HOME: hadoop.javaHome },
    stdio: "inherit",
  });
  try {
    await waitForNode(daemons, logFile);
    const enter = ["nsenter", `--target=${daemons.pid}`, "--user", "--net", "--uts", "--preserve-credentials"];
    return await work((words) => [...enter, ...hadoop.exampleOnHadoop(words, classPath)]);
  } finally {
    if (daemons.kill("SIGKILL")) await once(daemons, "exit");
  }
}

async function waitForNode(daemons, logFile) {
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (let log = ""; !log.includes("Registered with ResourceManager"); log = readFileSync(logFile, "utf8")) {
    const hasFailed = daemons.exitCode !== null || log.includes("Error starting") || Date.now() > deadline;
    if (hasFailed) throw new Error(`YARN did not start. Its log is ${logFile}.`);
    await sleep(100);
  }
}
