// `hadoop jar` and `yarn jar`. Howdah runs Hadoop Streaming's jar itself, and any other jar in a JVM.

import { badOptionError } from "../../model/errors.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { requireJavaHome } from "../java/layout.ts";
import { RUN_JAR_CLASS, runDriver } from "../java/run-driver.ts";

/** Scripts name the jar wherever their Hadoop kept it, so the file need not exist. */
const STREAMING_JAR_PATTERN = /^(?!-).*streaming[^/]*\.jar$/is;
const STREAMING_MAIN_CLASS_PATTERN = /^(streamjob|org\.apache\.hadoop\.streaming\.(HadoopStreaming|StreamJob))$/;
const JAVA_CLASS_PATTERN = /^[\w$]+(\.[\w$]+)*$/;

export async function hadoopJar(jarAndWords: string[], terminal: Terminal): Promise<number> {
  const [path, ...words] = jarAndWords;
  if (!path || path.startsWith("-"))
    throw badOptionError("`jar` needs the path of a jar.", "Check for a variable that is not set.");
  if (!STREAMING_JAR_PATTERN.test(path)) return runJavaJar(`The jar ${path}`, jarAndWords);
  // A glob may have matched several jars, and the main class may follow them.
  const jars = [path];
  while (STREAMING_JAR_PATTERN.test(words[0] ?? "")) jars.push(...words.splice(0, 1));
  while (STREAMING_MAIN_CLASS_PATTERN.test(words[0] ?? "")) words.shift();
  const [first = ""] = words;
  if (first === "dumptb" || first === "loadtb") {
    const { runTypedBytesTool } = await import("./java-streaming.ts");
    return runTypedBytesTool(requireJavaHome(`The command ${first}`), words);
  }
  if (JAVA_CLASS_PATTERN.test(first)) return runJavaJar(`The class ${first} in ${path}`, jarAndWords);
  const { mapredStreaming } = await import("./mapred-streaming.ts");
  return mapredStreaming(words, terminal, jars);
}

function runJavaJar(description: string, jarAndWords: string[]): Promise<number> {
  return runDriver(requireJavaHome(description), RUN_JAR_CLASS, jarAndWords);
}
