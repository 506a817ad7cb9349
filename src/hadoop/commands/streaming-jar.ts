// `hadoop jar hadoop-streaming.jar` and `mapred streaming`.

import { resolve } from "node:path";
import type { RunJobContext, JobWatcher } from "../../client/run-job/context.ts";
import { chooseTracker, runOnBackend } from "../../client/run-job/run-job.ts";
import { StreamingArguments } from "../streaming/arguments.ts";
import { translateHadoopCommandJob } from "../streaming/hadoop-command-job.ts";
import { findHomeTracker } from "./hadoop-home.ts";
import { loadJobProperties } from "../streaming/job-properties.ts";
import { formatHadoopCounters, PROPERTY_HINTS } from "../streaming/job-outcome.ts";
import { badOptionError, toFailure, unsupportedError, type Failure } from "../../model/errors.ts";
import { MAX_SLOTS } from "../../model/limits.ts";
import type { JobStatus, JobDetails } from "../../model/job-status.ts";
import { applicationIdOf } from "../../protocol/yarn.ts";
import { withTerminalAttached } from "../../cli/attach.ts";
import { STREAMING_HELP } from "../../cli/help.ts";
import { toStreamingRunFlags } from "../../cli/commands/streaming.ts";
import { escapeControls, type Terminal } from "../../cli/output/terminal.ts";
import { checkOptionPattern, parseIntegerOption } from "../../cli/options/value-parsers.ts";
import { toContinuationLines, formatFailureLines, logAsHadoop } from "./hadoop-log.ts";

const EXIT_CODES = { failed: 1, fileNotFound: 2, badConfiguration: 3, notLaunched: 5 };
const PROGRESS_INTERVAL_MS = 250;
const [JOB_LOGGER, STREAM_JOB_LOGGER] = ["mapreduce.Job", "streaming.StreamJob"];
/** Scripts name the jar wherever their Hadoop kept it, so it need not exist. */
const STREAMING_JAR_PATTERN = /^(?!-).*streaming[^/]*\.jar$/is;
const STREAMING_MAIN_CLASS_PATTERN = /^(streamjob|org\.apache\.hadoop\.streaming\.(HadoopStreaming|StreamJob))$/;
const DEFAULT_FS_REMEDY =
  "A path with no scheme is on fs.defaultFS, where `hadoop fs -put` copies files. For a local one, write file:///PATH.";
const JAVA_UNSUPPORTED_REMEDY =
  "Only Hadoop Streaming's jar runs here. Run the code as a streaming program (-libjars app.jar -mapper 'java com.example.Main'), as a command (howdah exec -- java -jar app.jar), or port it to `howdah run`.";

export async function hadoopJar([path, ...words]: string[], terminal: Terminal): Promise<number> {
  if (!path || path.startsWith("-"))
    throw badOptionError("`jar` needs the path of a jar.", "Check for a variable that is not set.");
  if (!STREAMING_JAR_PATTERN.test(path)) throw unsupportedError(`the jar ${path}`, JAVA_UNSUPPORTED_REMEDY);
  // A glob may have matched several.
  while ([STREAMING_JAR_PATTERN, STREAMING_MAIN_CLASS_PATTERN].some((form) => form.test(words[0] ?? "")))
    words.shift();
  if (/^(dumptb|loadtb)$/.test(words[0] ?? ""))
    throw unsupportedError(
      words[0]!,
      "Run a job with -io typedbytes, or read a SequenceFile with `hadoop fs -text`.",
    );
  if (/^[\w$]+(\.[\w$]+)*$/.test(words[0] ?? ""))
    throw unsupportedError(`the class ${words[0]} in ${path}`, JAVA_UNSUPPORTED_REMEDY);
  return runHadoopStreaming(words, terminal);
}

export async function runHadoopStreaming(words: string[], terminal: Terminal): Promise<number> {
  const warn = (text: string) => logAsHadoop("WARN", STREAM_JOB_LOGGER, text);
  /** What a failure of the step at hand ends with. */
  let exitCode = EXIT_CODES.failed;
  try {
    const [args, directory] = [new StreamingArguments(words, warn), process.cwd()];
    if (args.has("help") || args.has("info")) {
      process.stdout.write(STREAMING_HELP);
      return 0;
    }
    const [options, output] = [parseRunOptions(args), args.first("output")];
    exitCode = EXIT_CODES.badConfiguration;
    const properties = await loadJobProperties(args, directory, warn);
    exitCode = EXIT_CODES.failed;
    const spec = await translateHadoopCommandJob({ args, properties, directory, warn });
    exitCode = EXIT_CODES.notLaunched;
    const tracker = chooseTracker(spec, options, findHomeTracker);

    const { result, signalExitCode } = await withTerminalAttached(
      terminal,
      { warnings: [], isRemote: tracker !== null },
      (defaultWatcher, interrupted) =>
        runOnBackend(tracker, {
          spec,
          options,
          watcher: { ...defaultWatcher, ...HADOOP_LOG_WATCHER },
          interrupted,
        }),
    );
    if (!result) return signalExitCode ?? 0;
    const code = reportJobOutcome(result.job, output!);
    return code && (signalExitCode ?? code);
  } catch (error) {
    return reportLaunchFailure(toFailure(error), exitCode);
  }
}

function parseRunOptions(args: StreamingArguments): RunJobContext["options"] {
  const { slots, scratch, report, ...flags } = toStreamingRunFlags(args);
  if (report !== undefined)
    throw unsupportedError("--report under Hadoop's commands", "Run `howdah job report` afterwards.");
  return {
    ...flags,
    scratch: scratch === undefined ? undefined : resolve(checkOptionPattern("--scratch", scratch, /./, "a folder")),
    slots: slots === undefined ? undefined : parseIntegerOption("--slots", slots, 1, MAX_SLOTS),
  };
}

const HADOOP_LOG_WATCHER: Partial<JobWatcher> = {
  info: (line) => logAsHadoop("INFO", "howdah.Client", line),
  warn: (text) => logAsHadoop("WARN", JOB_LOGGER, text),
  submitted({ id, trackingUrl }) {
    logAsHadoop("INFO", "impl.YarnClientImpl", `Submitted application ${applicationIdOf(id)}`);
    if (trackingUrl) logAsHadoop("INFO", JOB_LOGGER, `The url to track the job: ${trackingUrl}`);
    logAsHadoop("INFO", JOB_LOGGER, `Running job: ${id}`);
  },
  attemptFailed: (attempt, failure) =>
    logAsHadoop("INFO", JOB_LOGGER, `Task Id : ${attempt}, Status : FAILED`, formatFailureLines(failure)),
  showProgress(_spec, status) {
    let shown = " map 0% reduce 0%";
    logAsHadoop("INFO", JOB_LOGGER, shown);
    const show = () => {
      const line = ` map ${percentOf(status(), "maps")}% reduce ${percentOf(status(), "reduces")}%`;
      if (line !== shown) logAsHadoop("INFO", JOB_LOGGER, (shown = line));
    };
    const timer = setInterval(show, PROGRESS_INTERVAL_MS);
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
function reportJobOutcome({ id, state, failures, counters, killedBy }: JobDetails, output: string): number {
  const cause = state === "FAILED" ? failures[0] : undefined;
  // Hadoop lists the input and checks the output before it submits a job.
  if (cause?.kind === "plan") return reportLaunchFailure(cause.failure, EXIT_CODES.notLaunched);

  const reason = cause
    ? `${cause.where ? `In ${cause.where}: ` : ""}${cause.failure.message}`
    : `Kill job ${id} received${killedBy ? ` from ${killedBy}` : ""}`;
  if (state === "SUCCEEDED") logAsHadoop("INFO", JOB_LOGGER, `Job ${id} completed successfully`);
  else
    logAsHadoop(
      "INFO",
      JOB_LOGGER,
      `Job ${id} failed with state ${state} due to: ${reason}`,
      cause ? formatRemedyLines(cause.failure) : [],
    );
  const [heading, ...lines] = formatHadoopCounters(counters, escapeControls).trimEnd().split("\n");
  logAsHadoop("INFO", JOB_LOGGER, heading!, lines);
  if (state === "SUCCEEDED") {
    logAsHadoop("INFO", STREAM_JOB_LOGGER, `Output directory: ${output}`);
    return 0;
  }
  logAsHadoop("ERROR", STREAM_JOB_LOGGER, "Job not successful!");
  process.stderr.write("Streaming Command Failed!\n");
  return EXIT_CODES.failed;
}

function reportLaunchFailure(failure: Failure, exitCode: number): number {
  const prefix = exitCode === EXIT_CODES.notLaunched ? "Error Launching job : " : "";
  const advice = formatRemedyLines(
    failure.code === "INPUT_MISSING" ? { ...failure, remedy: DEFAULT_FS_REMEDY } : failure,
  );
  const [message = "", ...trace] = failure.code === "INTERNAL" ? failure.message.split("\n") : [failure.message];
  logAsHadoop("ERROR", STREAM_JOB_LOGGER, `${prefix}${message} [${failure.code}]`, [...trace, ...advice]);
  process.stderr.write("Streaming Command Failed!\n");
  return failure.code === "FILE_MISSING" ? EXIT_CODES.fileNotFound : exitCode;
}

const formatRemedyLines = ({ remedy, code }: Failure) =>
  toContinuationLines([remedy, PROPERTY_HINTS[code] ?? ""].filter(Boolean));
