import { execFileSync, spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const PYTHON = process.env.PYSPARK_PYTHON ?? "python3";

const source = (name) => fileURLToPath(new URL(`peers/${name}`, import.meta.url));

/**
 * Finds Spark, and Hadoop in the jars that pyspark brings. Each peer is a function from a workload and an input to a
 * command.
 */
export function findJvmPeers(buildFolder) {
  const found = spawnSync(PYTHON, ["-c", "import pyspark; print(pyspark.__path__[0])"], { encoding: "utf8" });
  if (found.status !== 0) return {};
  const home = found.stdout.trim();
  const cores = String(availableParallelism());
  const peers = {
    Spark: (workload, input) => [
      "env",
      `SPARK_HOME=${home}`,
      PYTHON,
      source("spark_jobs.py"),
      workload,
      input,
      "out",
      cores,
    ],
  };
  if (spawnSync("javac", ["-version"]).status !== 0) return peers;

  const jars = join(home, "jars", "*");
  execFileSync("javac", ["-proc:none", "-cp", jars, "-d", buildFolder, source("HadoopJobs.java")]);
  const java = ["java", "-Xmx2g", "-cp", `${buildFolder}:${jars}`, "HadoopJobs"];
  return { ...peers, "Hadoop (Java job)": (workload, input) => [...java, workload, input, "out", cores] };
}
