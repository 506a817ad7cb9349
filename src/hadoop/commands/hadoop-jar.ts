// `hadoop jar` and `yarn jar`. Howdah runs Hadoop Streaming's jar itself, and any other jar in a JVM.

import { badOptionError, unsupportedError } from "../../model/errors.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { requireJavaHome } from "../java/layout.ts";
import { RUN_JAR_CLASS, runDriver } from "../java/run-driver.ts";

/** Scripts name the jar wherever their Hadoop kept it, so the file need not exist. */
const STREAMING_JAR_PATTERN = /^(?!-).*streaming[^/]*\.jar$/is;
const STREAMING_MAIN_CLASS_PATTERN = /^(streamjob|org\.apache\.hadoop\.streaming\.(HadoopStreaming|StreamJob))$/;
const JAVA_CLASS_PATTERN = /^[\w$]+(\.[\w$]+)*$/;

const namesStreaming = (word = "") => STREAMING_JAR_PATTERN.test(word) || STREAMING_MAIN_CLASS_PATTERN.test(word);

export async function hadoopJar(jarAndWords: string[], terminal: Terminal): Promise<number> {
  const [path, ...words] = jarAndWords;
  if (!path || path.startsWith("-"))
    throw badOptionError("`jar` needs the path of a jar.", "Check for a variable that is not set.");
  if (!STREAMING_JAR_PATTERN.test(path)) return runJavaJar(`The jar ${path}`, jarAndWords);
  // A glob may have matched several jars, and the main class may follow them.
  while (namesStreaming(words[0])) words.shift();
  const [first = ""] = words;
  if (first === "dumptb" || first === "loadtb")
    throw unsupportedError(first, "Run a job with -io typedbytes, or read a SequenceFile with `hadoop fs -text`.");
  if (JAVA_CLASS_PATTERN.test(first)) return runJavaJar(`The class ${first} in ${path}`, jarAndWords);
  const { mapredStreaming } = await import("./mapred-streaming.ts");
  return mapredStreaming(words, terminal);
}

function runJavaJar(description: string, jarAndWords: string[]): Promise<number> {
  return runDriver(requireJavaHome(description), RUN_JAR_CLASS, jarAndWords);
}
