// Hadoop's own jars from Maven, and two ways to run a jar with them: on Howdah, and on Hadoop itself.

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ENVIRONMENT, howdah } from "./measure.js";

const HADOOP_VERSION = "3.4.2";
const DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1";
const YARN_POM = fileURLToPath(new URL("peers/yarn.xml", import.meta.url));

export const toOptions = (properties) => Object.entries(properties).map(([name, value]) => `-D${name}=${value}`);

function runMaven(goal, properties, ...more) {
  const words = ["--batch-mode", "--quiet", `${DEPENDENCY_PLUGIN}:${goal}`, ...toOptions(properties), ...more];
  execFileSync("mvn", words, { stdio: "inherit" });
}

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
    this.examplesJar = join(this.#folder, `hadoop-mapreduce-examples-${HADOOP_VERSION}.jar`);
    const artifact = `org.apache.hadoop:hadoop-mapreduce-examples:${HADOOP_VERSION}`;
    if (!existsSync(this.examplesJar)) runMaven("copy", { artifact, outputDirectory: this.#folder });
  }

  /** YARN starts its containers with the Java in this folder. */
  get javaHome() {
    const { stderr } = spawnSync("java", ["-XshowSettings:properties", "-version"], { encoding: "utf8" });
    return /java\.home = (.*)/.exec(stderr)[1];
  }

  /** Returns the class path of YARN, whose jars Maven fetches the first time. */
  fetchYarn() {
    const folder = join(this.#folder, "yarn");
    if (!existsSync(folder)) {
      const unfinished = `${folder}.new`;
      runMaven(
        "copy-dependencies",
        { "hadoop.version": HADOOP_VERSION, outputDirectory: unfinished },
        "--file",
        YARN_POM,
      );
      renameSync(unfinished, folder);
    }
    return `${folder}/*`;
  }

  /** The dependency cache lasts from run to run, as Hadoop stays installed on its nodes. */
  exampleOnHowdah(words) {
    const hadoop = join(this.#home, "bin/hadoop");
    return ["env", `XDG_CACHE_HOME=${join(this.#folder, "cache")}`, hadoop, "jar", this.examplesJar, ...words];
  }

  /** This is the command that Hadoop's own `hadoop jar` runs. The class path does not have Howdah's adapter. */
  exampleOnHadoop(words, classPath = `${this.#libraryFolder}/*`) {
    return ["java", "-Xmx2g", "-classpath", classPath, "org.apache.hadoop.util.RunJar", this.examplesJar, ...words];
  }

  get #libraryFolder() {
    return join(this.#home, "share/hadoop/lib");
  }
}
