// Hadoop's own jars from Maven, and two ways to run a jar with them: on Howdah, and on Hadoop itself.

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { ENVIRONMENT, howdah } from "./measure.js";

const HADOOP_VERSION = "3.4.2";
const COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy";

export const toOptions = (properties) => Object.entries(properties).map(([name, value]) => `-D${name}=${value}`);

export class HadoopInstallation {
  #folder;
  #home;

  /** Sets a Hadoop home up in `root`, with the adapter of this build. */
  constructor(root) {
    this.#folder = join(root, "java");
    this.#home = join(this.#folder, "home");
    const jars = existsSync(this.#libraryFolder) ? [] : ["--java"];
    const [node, ...words] = howdah("hadoop-home", this.#home, "--default-fs", "/", ...jars);
    execFileSync(node, words, { env: { ...ENVIRONMENT, HOWDAH_TRACKER: "" }, stdio: "pipe" });
    this.examplesJar = this.fetch("hadoop-mapreduce-examples");
  }

  /** Hadoop's client, without Howdah's adapter. */
  get classPath() {
    return `${this.#libraryFolder}/*`;
  }

  /** YARN starts its containers with the Java in this folder. */
  get javaHome() {
    const { stderr } = spawnSync("java", ["-XshowSettings:properties", "-version"], { encoding: "utf8" });
    return /java\.home = (.*)/.exec(stderr)[1];
  }

  /** Returns the path of a jar, which Maven fetches the first time. */
  fetch(artifact, group = "org.apache.hadoop", version = HADOOP_VERSION) {
    const jar = join(this.#folder, `${artifact}-${version}.jar`);
    const properties = { artifact: `${group}:${artifact}:${version}`, outputDirectory: this.#folder };
    if (!existsSync(jar))
      execFileSync("mvn", ["--batch-mode", "--quiet", COPY_GOAL, ...toOptions(properties)], { cwd: this.#folder });
    return jar;
  }

  /** The dependency cache lasts from run to run, as Hadoop stays installed on its nodes. */
  exampleOnHowdah(words) {
    const hadoop = join(this.#home, "bin/hadoop");
    return ["env", `XDG_CACHE_HOME=${join(this.#folder, "cache")}`, hadoop, "jar", this.examplesJar, ...words];
  }

  /** This is the command that Hadoop's own `hadoop jar` runs. */
  exampleOnHadoop(words, classPath = this.classPath) {
    return ["java", "-Xmx2g", "-classpath", classPath, "org.apache.hadoop.util.RunJar", this.examplesJar, ...words];
  }

  get #libraryFolder() {
    return join(this.#home, "share/hadoop/lib");
  }
}
