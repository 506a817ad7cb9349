// `hadoop jar hadoop-streaming.jar` and `mapred streaming`.

import { resolve } from "node:path";
import type { Run, Watcher } from "../../client/running/context.ts";
import { placeFor, runOn } from "../../client/running/run.ts";
import { StreamingArguments } from "../streaming/arguments.ts";
import { hadoopJob } from "../streaming/hadoop-job.ts";
import { trackerOfHome } from "./home.ts";
import { loadProperties } from "../streaming/job-properties.ts";
import { formatCounters, PROPERTY_HINTS } from "../streaming/outcomes.ts";
import type { JobDetails } from "../../protocol/api.ts";
import { badOption, toFailure, unsupported, type Failure } from "../../model/errors.ts";
import { MAX_SLOTS } from "../../model/limits.ts";
import type { JobStatus } from "../../model/status.ts";
import { applicationIdOf } from "../../protocol/yarn.ts";
import { attached } from "../../cli/attach.ts";
import { STREAMING_HELP } from "../../cli/help.ts";
import { flagsIn } from "../../cli/streaming.ts";
import { oneLine, type Terminal } from "../../cli/terminal.ts";
import { matching, wholeNumber } from "../../cli/values.ts";
import { continuation, describeFailure, log } from "./log.ts";

const EXIT = { failed: 1, fileNotFound: 2, badConfiguration: 3, notLaunched: 5 };
const PROGRESS_MS = 250;
const [JOB, STREAM_JOB] = ["mapreduce.Job", "streaming.StreamJob"];
/** Scripts name the jar wherever their Hadoop kept it, so it need not exist. */
const STREAMING_JAR = /^(?!-).*streaming[^/]*\.jar$/is;
const STREAMING_MAIN = /^(streamjob|org\.apache\.hadoop\.streaming\.(HadoopStreaming|StreamJob))$/;
const WHERE_PATHS_ARE =
  "A path with no scheme is on fs.defaultFS, where `hadoop fs -put` copies files. For a local one, write file:///PATH.";
const NOT_JAVA =
  "Only Hadoop Streaming's jar runs here. Run the code as a streaming program (-libjars app.jar -mapper 'java com.example.Main'), as a command (howdah exec -- java -jar app.jar), or port it to `howdah run`.";

export async function jar([path, ...words]: string[], terminal: Terminal): Promise<number> {
  if (!path || path.startsWith("-"))
    throw badOption("`jar` needs the path of a jar.", "Check for a variable that is not set.");
  if (!STREAMING_JAR.test(path)) throw unsupported(`the jar ${path}`, NOT_JAVA);
  // A glob may have matched several.
  while ([STREAMING_JAR, STREAMING_MAIN].some((form) => form.test(words[0] ?? ""))) words.shift();
  if (/^(dumptb|loadtb)$/.test(words[0] ?? ""))
    throw unsupported(words[0]!, "Run a job with -io typedbytes, or read a SequenceFile with `hadoop fs -text`.");
  if (/^[\w$]+(\.[\w$]+)*$/.test(words[0] ?? "")) throw unsupported(`the class ${words[0]} in ${path}`, NOT_JAVA);
  return streamingAsHadoop(words, terminal);
}

export async function streamingAsHadoop(words: string[], terminal: Terminal): Promise<number> {
  const warn = (text: string) => log("WARN", STREAM_JOB, text);
  /** What a failure of the step at hand ends with. */
  let exitCode = EXIT.failed;
  try {
    const [args, directory] = [new StreamingArguments(words, warn), process.cwd()];
    if (args.has("help") || args.has("info")) {
      process.stdout.write(STREAMING_HELP);
      return 0;
    }
    const [options, output] = [optionsIn(args), args.first("output")];
    exitCode = EXIT.badConfiguration;
    const properties = await loadProperties(args, directory, warn);
    exitCode = EXIT.failed;
    const spec = await hadoopJob({ args, properties, directory, warn });
    exitCode = EXIT.notLaunched;
    const tracker = placeFor(spec, options, trackerOfHome);

    const { result, signalExitCode } = await attached(
      terminal,
      { warnings: [], isRemote: tracker !== null },
      (usual, interrupted) => runOn(tracker, { spec, options, watcher: { ...usual, ...LOGGING }, interrupted }),
    );
    if (!result) return signalExitCode ?? 0;
    const code = reportEnd(result.job, output!);
    return code && (signalExitCode ?? code);
  } catch (error) {
    return failToLaunch(toFailure(error), exitCode);
  }
}

function optionsIn(args: StreamingArguments): Run["options"] {
  const { slots, scratch, report, ...flags } = flagsIn(args);
  if (report !== undefined)
    throw unsupported("--report under Hadoop's commands", "Run `howdah job report` afterwards.");
  return {
    ...flags,
    scratch: scratch === undefined ? undefined : resolve(matching("--scratch", scratch, /./, "a folder")),
    slots: slots === undefined ? undefined : wholeNumber("--slots", slots, 1, MAX_SLOTS),
  };
}

const LOGGING: Partial<Watcher> = {
  say: (line) => log("INFO", "howdah.Client", line),
  warn: (text) => log("WARN", JOB, text),
  submitted({ id, trackingUrl }) {
    log("INFO", "impl.YarnClientImpl", `Submitted application ${applicationIdOf(id)}`);
    if (trackingUrl) log("INFO", JOB, `The url to track the job: ${trackingUrl}`);
    log("INFO", JOB, `Running job: ${id}`);
  },
  attemptFailed: (attempt, failure) =>
    log("INFO", JOB, `Task Id : ${attempt}, Status : FAILED`, describeFailure(failure)),
  showProgress(_spec, status) {
    let shown = " map 0% reduce 0%";
    log("INFO", JOB, shown);
    const show = () => {
      const line = ` map ${percentOf(status(), "maps")}% reduce ${percentOf(status(), "reduces")}%`;
      if (line !== shown) log("INFO", JOB, (shown = line));
    };
    const timer = setInterval(show, PROGRESS_MS);
    return () => {
      clearInterval(timer);
      show();
    };
  },
};

function percentOf({ state, ...phases }: JobStatus, side: "maps" | "reduces"): number {
  const { tasks, fraction } = phases[side];
  if (state === "SUCCEEDED" && (side === "maps" || tasks > 0)) return 100;
  return tasks > 0 ? Math.floor(100 * fraction) : 0;
}

/** `output` is as it was typed. */
function reportEnd({ id, state, failures, counters, killedBy }: JobDetails, output: string): number {
  const cause = state === "FAILED" ? failures[0] : undefined;
  // Hadoop lists the input and checks the output before it submits a job.
  if (cause?.kind === "plan") return failToLaunch(cause.failure, EXIT.notLaunched);

  const reason = cause
    ? `${cause.where ? `In ${cause.where}: ` : ""}${cause.failure.message}`
    : `Kill job ${id} received${killedBy ? ` from ${killedBy}` : ""}`;
  if (state === "SUCCEEDED") log("INFO", JOB, `Job ${id} completed successfully`);
  else
    log(
      "INFO",
      JOB,
      `Job ${id} failed with state ${state} due to: ${reason}`,
      cause ? adviceOn(cause.failure) : [],
    );
  const [heading, ...lines] = formatCounters(counters, oneLine).trimEnd().split("\n");
  log("INFO", JOB, heading!, lines);
  if (state === "SUCCEEDED") {
    log("INFO", STREAM_JOB, `Output directory: ${output}`);
    return 0;
  }
  log("ERROR", STREAM_JOB, "Job not successful!");
  process.stderr.write("Streaming Command Failed!\n");
  return EXIT.failed;
}

function failToLaunch(failure: Failure, exitCode: number): number {
  const lead = exitCode === EXIT.notLaunched ? "Error Launching job : " : "";
  const advice = adviceOn(failure.code === "INPUT_MISSING" ? { ...failure, remedy: WHERE_PATHS_ARE } : failure);
  const [message = "", ...trace] = failure.code === "INTERNAL" ? failure.message.split("\n") : [failure.message];
  log("ERROR", STREAM_JOB, `${lead}${message} [${failure.code}]`, [...trace, ...advice]);
  process.stderr.write("Streaming Command Failed!\n");
  return failure.code === "FILE_MISSING" ? EXIT.fileNotFound : exitCode;
}

const adviceOn = ({ remedy, code }: Failure) => continuation([remedy, PROPERTY_HINTS[code] ?? ""].filter(Boolean));
