// Runs a driver, which is the user's main class, in a JVM with Hadoop's classes and the adapter.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { JIT_OPTIONS } from "../../jvm/jit-options.ts";
import { splitJvmOptions } from "../../jvm/jvm-options.ts";
import { withUnicodeFileNames } from "../../jvm/locale.ts";
import { openPackageOptions } from "../../jvm/module-options.ts";
import { buildClassPath } from "./class-path.ts";
import { requireJdkTool } from "./install/run-tool.ts";

/** Hadoop's class that unpacks a jar and runs its main class. */
export const RUN_JAR_CLASS = "org.apache.hadoop.util.RunJar";

/** Returns the driver's exit code. */
export async function runDriver(home: string, mainClass: string, words: string[]): Promise<number> {
  const java = requireJdkTool("java");
  const env = { ...withUnicodeFileNames(process.env), CLASSPATH: await buildClassPath(home) };
  const driver = spawn(
    java,
    [...openPackageOptions(java), ...driverOptions(home), "howdah.launch.DriverMain", mainClass, ...words],
    {
      env,
      stdio: "inherit",
    },
  );
  // Hadoop's script becomes the JVM, so a signal to this process is meant for the driver.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const)
    process.on(signal, () => driver.kill(signal));
  const [code, signal] = (await once(driver, "exit")) as [number, null] | [null, NodeJS.Signals];
  return code ?? 128 + constants.signals[signal];
}

function driverOptions(home: string): string[] {
  const { HADOOP_OPTS = "", HADOOP_CLIENT_OPTS = "", HADOOP_ROOT_LOGGER } = process.env;
  const heap = process.env.HADOOP_HEAPSIZE_MAX || process.env.HADOOP_HEAPSIZE;
  return [
    ...JIT_OPTIONS,
    "-Djava.net.preferIPv4Stack=true",
    `-Dhadoop.home.dir=${home}`,
    `-Dhadoop.root.logger=${HADOOP_ROOT_LOGGER || "INFO,console"}`,
    // As in Hadoop, a heap size with no unit is in MiB.
    ...(heap ? [`-Xmx${heap}${/\d$/.test(heap) ? "m" : ""}`] : []),
    ...splitJvmOptions(`${HADOOP_OPTS} ${HADOOP_CLIENT_OPTS}`),
  ];
}
