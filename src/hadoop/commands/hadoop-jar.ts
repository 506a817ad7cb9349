// `hadoop jar` and `yarn jar`, which run only Hadoop Streaming's jar.

import { badOptionError, unsupportedError } from "../../model/errors.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { mapredStreaming } from "./mapred-streaming.ts";

/** Scripts name the jar wherever their Hadoop kept it, so the file need not exist. */
const STREAMING_JAR_PATTERN = /^(?!-).*streaming[^/]*\.jar$/is;
const STREAMING_MAIN_CLASS_PATTERN = /^(streamjob|org\.apache\.hadoop\.streaming\.(HadoopStreaming|StreamJob))$/;
const JAVA_CLASS_PATTERN = /^[\w$]+(\.[\w$]+)*$/;
const JAVA_UNSUPPORTED_REMEDY =
  "Only Hadoop Streaming's jar runs here. Run the code as a streaming program (-libjars app.jar -mapper 'java com.example.Main'), as a command (howdah exec -- java -jar app.jar), or port it to `howdah run`.";

const namesStreaming = (word = "") => STREAMING_JAR_PATTERN.test(word) || STREAMING_MAIN_CLASS_PATTERN.test(word);

export async function hadoopJar([path, ...words]: string[], terminal: Terminal): Promise<number> {
  if (!path || path.startsWith("-"))
    throw badOptionError("`jar` needs the path of a jar.", "Check for a variable that is not set.");
  if (!STREAMING_JAR_PATTERN.test(path)) throw unsupportedError(`the jar ${path}`, JAVA_UNSUPPORTED_REMEDY);
  // A glob may have matched several jars, and the main class may follow them.
  while (namesStreaming(words[0])) words.shift();
  const [first = ""] = words;
  if (first === "dumptb" || first === "loadtb")
    throw unsupportedError(first, "Run a job with -io typedbytes, or read a SequenceFile with `hadoop fs -text`.");
  if (JAVA_CLASS_PATTERN.test(first))
    throw unsupportedError(`the class ${first} in ${path}`, JAVA_UNSUPPORTED_REMEDY);
  return mapredStreaming(words, terminal);
}
