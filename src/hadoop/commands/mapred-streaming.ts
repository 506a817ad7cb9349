// `mapred streaming` and `hadoop jar hadoop-streaming.jar`, with Hadoop's log lines and exit codes.

import type { RunJobContext } from "../../client/backend/context.ts";
import { chooseTracker } from "../../run-job/choose-backend.ts";
import { runOnBackend } from "../../run-job/run-job.ts";
import { toFailure, unsupportedError, type Failure } from "../../model/errors.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { withTerminalAttached } from "../../terminal/attach.ts";
import { formatHelp } from "../../terminal/help.ts";
import { checkOptionPattern } from "../../terminal/option-values.ts";
import { parseRunJobFlags } from "../../terminal/run-options.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { findHomeTracker } from "../home/home-settings.ts";
import {
  describeStreamingCommand,
  parseStreamingArguments,
  toStreamingRunFlags,
  type StreamingArguments,
} from "../streaming/arguments.ts";
import { loadJobProperties } from "../streaming/job-properties.ts";
import { logAsHadoop } from "./hadoop-log.ts";
import { formatRemedyLines, HADOOP_LOG_WATCHER, logJobEnd } from "./job-log.ts";
import { translateOrChooseJava } from "./streaming-spec.ts";

const EXIT_CODES = { failed: 1, fileNotFound: 2, badConfiguration: 3, notLaunched: 5 };
const STREAM_JOB_LOGGER = "streaming.StreamJob";
const DEFAULT_FS_REMEDY =
  "A path with no scheme is on fs.defaultFS, where `hadoop fs -put` copies files. For a local one, write file:///PATH.";

/** `namedJars` are the jars that followed `hadoop jar`. Returns the exit code. */
export async function mapredStreaming(
  words: string[],
  terminal: Terminal,
  namedJars: string[] = [],
): Promise<number> {
  const warn = (text: string) => logAsHadoop("WARN", STREAM_JOB_LOGGER, text);
  // Hadoop's exit code depends on how far the launch has come when it fails.
  let exitCodeOnError = EXIT_CODES.failed;
  try {
    const args = parseStreamingArguments(words, warn);
    if (args.has("help") || args.has("info")) {
      process.stdout.write(formatHelp("howdah streaming", describeStreamingCommand()));
      return 0;
    }
    const directory = process.cwd();
    const options = parseRunOptions(args);
    // The translation qualifies the path, and Hadoop logs it as it was typed.
    const typedOutput = args.first("output") ?? "";

    exitCodeOnError = EXIT_CODES.badConfiguration;
    const properties = await loadJobProperties(args, directory, warn);
    exitCodeOnError = EXIT_CODES.failed;
    const spec = await translateOrChooseJava({ args, properties, directory, warn });
    if (spec.kind === "needsJava") {
      const { runJavaStreamingJob } = await import("./java-streaming.ts");
      // The translation has rewritten the paths in `args`, so the words are parsed again.
      const typedArgs = parseStreamingArguments(words, () => {});
      return await runJavaStreamingJob(spec.home, typedArgs, { reason: spec.reason, namedJars });
    }
    exitCodeOnError = EXIT_CODES.notLaunched;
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
    const code = reportJobOutcome(result.job, typedOutput);
    return code === 0 ? 0 : (signalExitCode ?? code);
  } catch (error) {
    return reportLaunchFailure(toFailure(error), exitCodeOnError);
  }
}

function parseRunOptions(args: StreamingArguments): RunJobContext["options"] {
  const flags = toStreamingRunFlags(args);
  if (flags.report !== undefined)
    throw unsupportedError("--report under Hadoop's commands", "Run `howdah job report` afterwards.");
  if (flags.scratch !== undefined) checkOptionPattern("--scratch", flags.scratch, /./, "a folder");
  return parseRunJobFlags(flags);
}

/** Returns the exit code. */
function reportJobOutcome(job: JobDetails, output: string): number {
  const cause = job.state === "FAILED" ? job.failures[0] : undefined;
  // Hadoop lists the input and checks the output before it submits a job, so a failed plan is a failed launch.
  if (cause?.kind === "plan") return reportLaunchFailure(cause.failure, EXIT_CODES.notLaunched);

  logJobEnd(job);
  if (job.state === "SUCCEEDED") {
    logAsHadoop("INFO", STREAM_JOB_LOGGER, `Output directory: ${output}`);
    return 0;
  }
  logAsHadoop("ERROR", STREAM_JOB_LOGGER, "Job not successful!");
  process.stderr.write("Streaming Command Failed!\n");
  return EXIT_CODES.failed;
}

/** Returns the exit code. */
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
