// Runs a streaming job that needs Java, with Hadoop's own streaming jar as the driver of a Java job.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { howdahError } from "../../model/errors.ts";
import { hadoopJarsFolderOf, STREAMING_JAR_NAME_PATTERN } from "../java/layout.ts";
import { runDriver } from "../java/run-driver.ts";
import type { StreamingArguments } from "../streaming/arguments.ts";
import { toJavaStreamingWords } from "../streaming/java-arguments.ts";
import { logAsHadoop } from "./hadoop-log.ts";

const STREAMING_MAIN_CLASS = "org.apache.hadoop.streaming.HadoopStreaming";
/** The size of a zip file with no entries, which a home's placeholder jar is. */
const EMPTY_JAR_BYTES = 22;

/**
 * `reason` is what the job has that needs Java. `namedJars` are the jars that followed `hadoop jar`, to which a site
 * may have added its own classes. Returns the exit code.
 */
export function runJavaStreamingJob(
  home: string,
  args: StreamingArguments,
  { reason, namedJars }: { reason: string; namedJars: string[] },
): Promise<number> {
  const jars = namedJars.filter((jar) => (statSync(jar, { throwIfNoEntry: false })?.size ?? 0) > EMPTY_JAR_BYTES);
  const words = toJavaStreamingWords(args, jars);
  // Hadoop's own search for this jar fails if its path has a space.
  const jarProperty = `stream.shipped.hadoopstreaming=${requireStreamingJar(home)}`;
  logAsHadoop("INFO", "howdah.Client", `The job runs in Java, because of ${reason}.`);
  return runDriver(home, STREAMING_MAIN_CLASS, ["-D", jarProperty, ...words]);
}

/** Runs `dumptb` or `loadtb`, which is the first of the words. Returns the exit code. */
export function runTypedBytesTool(home: string, words: string[]): Promise<number> {
  requireStreamingJar(home);
  return runDriver(home, STREAMING_MAIN_CLASS, words);
}

function requireStreamingJar(home: string): string {
  const folder = hadoopJarsFolderOf(home);
  const jar = readdirSync(folder).find((name) => STREAMING_JAR_NAME_PATTERN.test(name));
  if (jar) return join(folder, jar);
  throw howdahError(
    "UNSUPPORTED",
    "This command needs Hadoop's streaming jar, which is not among the jars of this Hadoop home.",
    `Run \`howdah hadoop-home ${home} --java\`, or give --hadoop-libs a folder that also has hadoop-streaming and commons-cli.`,
  );
}
