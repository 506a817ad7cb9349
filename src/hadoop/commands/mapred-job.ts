// `mapred job`, and `hadoop job`.

import { existsSync } from "node:fs";
import { requireJavaHome } from "../java/layout.ts";
import { MAPRED_JOB_OPTIONS, UNSUPPORTED_MAPRED_JOB_OPTIONS } from "./command-tables.ts";
import { findHadoopCounterValue, formatHadoopCounters } from "../streaming/job-outcome.ts";
import { parseHadoopPriority } from "../streaming/submit-options.ts";
import { API_ROOT, type WorkerState } from "../../protocol/api.ts";
import { hasErrorCode, howdahError, unsupportedError } from "../../model/errors.ts";
import { withoutGenericOptions } from "../options/generic-options.ts";
import { hadoopUsageError, parseSynopsis } from "../options/synopsis.ts";
import { isFinalState, type JobSummary } from "../../model/job-status.ts";
import { diagnosticsOf, isoToUnixMs, nodeIdOf } from "../../protocol/yarn.ts";
import { escapeControls, type Terminal } from "../../terminal/terminal.ts";
import { checkOptionPattern, parseIntegerOption } from "../../terminal/option-values.ts";
import { printFailure, printLines, formatHadoopTable } from "./printing.ts";
import { parseAttemptId, parseJobId } from "./arguments.ts";
import { KILL_WAIT_MS, HadoopBackend, ACTIVE_APPLICATION_STATES } from "./backend.ts";
import { printTaskLogs } from "./yarn-logs.ts";

type JobOptionName = keyof typeof MAPRED_JOB_OPTIONS;
/** Returns the exit code. The operands have been checked against the synopsis, and a missing one is empty. */
type JobAction = (
  backend: HadoopBackend,
  operands: [string, string, string],
  terminal: Terminal,
) => Promise<number>;

const stopAttempt =
  (how: "kill" | "fail"): JobAction =>
  async ({ cluster }, [id]) => {
    try {
      await cluster.jobs[`${how}Attempt`](parseAttemptId(id));
    } catch (error) {
      if (hasErrorCode(error, "NOT_FOUND", "CONFLICT")) return printFailure(`Could not ${how} task ${id}`);
      throw error;
    }
    return printLines(`Killed task ${id}${how === "fail" ? " by failing it" : ""}`);
  };

const listWorkers =
  (...states: WorkerState[]): JobAction =>
  async ({ cluster }) => {
    const workers = (await cluster.workers.list()).filter(({ state }) => states.includes(state));
    return printLines(...workers.map((worker) => `tracker_${nodeIdOf(worker)}`));
  };

const ACTIONS: Record<Exclude<JobOptionName, "submit">, JobAction> = {
  async list(backend, [scope]) {
    if (scope && scope !== "all") throw hadoopUsageError("mapred job", { list: MAPRED_JOB_OPTIONS.list });
    return printLines(formatJobTable(await backend.findJobs({ states: scope ? [] : ACTIVE_APPLICATION_STATES })));
  },

  async status({ jobs }, [id]) {
    const job = await jobs.get(id);
    const completion = (phase: "maps" | "reduces") => {
      const progress = job[phase].tasks > 0 ? job[phase].fraction : 0;
      const fraction = job.state === "SUCCEEDED" ? 1 : progress;
      return Number.isInteger(fraction) ? fraction.toFixed(1) : String(Number(fraction.toFixed(6)));
    };
    return printLines(
      "",
      `Job: ${job.id}`,
      "Job File: ",
      `Job Tracking URL : ${job.trackingUrl}`,
      "Uber job : false",
      `Number of maps: ${job.maps.tasks}`,
      `Number of reduces: ${job.reduces.tasks}`,
      `map() completion: ${completion("maps")}`,
      `reduce() completion: ${completion("reduces")}`,
      `Job state: ${job.state}`,
      "retired: false",
      `reason for failure: ${escapeControls(diagnosticsOf(job))}`,
      formatHadoopCounters(job.counters, escapeControls).trimEnd(),
    );
  },

  counter: async ({ jobs }, [id, group, name]) =>
    printLines(findHadoopCounterValue((await jobs.get(id)).counters, group, name)),

  async kill({ jobs }, [id]) {
    const state = await jobs.kill(id, { waitMs: KILL_WAIT_MS });
    if (state === "KILLED" || !isFinalState(state)) return printLines(`Killed job ${id}`);
    return printFailure(`Could not kill the job ${id}, as it has already ${state.toLowerCase()}.`);
  },

  async "set-priority"({ cluster }, [id, priority]) {
    await cluster.jobs.setPriority(id, parseHadoopPriority(priority));
    return printLines("Changed job priority.");
  },

  async events({ cluster }, [id, start, maxEvents]) {
    const from = parseIntegerOption("The first event", start, 0);
    const limit = parseIntegerOption("The number of events", maxEvents, 0);
    const lines = [];
    for await (const { status, attempt } of cluster.jobs.events(id, { from })) {
      if (lines.length === limit) break;
      lines.push(`${status} ${attempt.id} ${cluster.url}${API_ROOT}/attempts/${attempt.id}/logs/stderr`);
    }
    return printLines(
      [`Task completion events for ${id}`, `Number of events (from ${from}) are: ${lines.length}`, ...lines].join(
        "\n",
      ),
    );
  },

  "kill-task": stopAttempt("kill"),
  "fail-task": stopAttempt("fail"),

  async "list-attempt-ids"({ jobs }, [id, type, state]) {
    const kind = checkOptionPattern("The task type", type.toLowerCase(), /^(map|reduce)$/, "MAP or REDUCE");
    const states = "running, completed, failed, killed or pending";
    const wanted = checkOptionPattern(
      "The task state",
      state.toUpperCase(),
      /^(RUNNING|COMPLETED|FAILED|KILLED|PENDING)$/,
      states,
    );
    for (const attempt of await jobs.attemptsOf(id).list())
      if (attempt.task === kind && attempt.state === wanted.replace("COMPLETED", "SUCCEEDED"))
        printLines(attempt.id);
    return 0;
  },

  "list-active-trackers": listWorkers("ACTIVE", "DRAINING"),
  "list-blacklisted-trackers": listWorkers("SET_ASIDE"),

  logs: async (backend, [id, attempt], terminal) =>
    printTaskLogs(
      backend,
      await backend.jobs.get(id),
      attempt ? { container: parseAttemptId(attempt) } : {},
      terminal,
    ),
};

export async function mapredJob(words: string[], terminal: Terminal): Promise<number> {
  const [option = "", ...operands] = withoutGenericOptions(words);
  const name = option.slice(1) as JobOptionName;
  const alternative = new Map(Object.entries(UNSUPPORTED_MAPRED_JOB_OPTIONS)).get(name);
  if (alternative) throw unsupportedError(`\`mapred job ${option}\``, alternative);
  if (!option.startsWith("-") || !Object.hasOwn(MAPRED_JOB_OPTIONS, name))
    throw hadoopUsageError("mapred job", MAPRED_JOB_OPTIONS);
  const synopsis = MAPRED_JOB_OPTIONS[name];
  const { minOperands, maxOperands } = parseSynopsis(synopsis);
  if (operands.length < minOperands || operands.length > maxOperands)
    throw hadoopUsageError("mapred job", { [name]: synopsis });
  const [first = "", second = "", third = ""] = operands;
  if (name === "submit") return submitJobFile(first, words);
  if (synopsis.startsWith("<job-id>")) parseJobId(first);
  try {
    return await ACTIONS[name](await HadoopBackend.open(terminal), [first, second, third], terminal);
  } catch (error) {
    if (hasErrorCode(error, "NOT_FOUND")) return printFailure(`Could not find job ${first}`);
    throw error;
  }
}

/** Only Hadoop's client can compute the splits of the job that a file describes. Returns the exit code. */
async function submitJobFile(file: string, words: string[]): Promise<number> {
  const home = requireJavaHome("`mapred job -submit`");
  // Hadoop takes a missing file for an empty one, and then complains that the job has no output folder.
  if (!existsSync(file))
    throw howdahError("FILE_MISSING", `The job file ${file} does not exist.`, "Give the path of a local file.");
  const { runDriver } = await import("../java/run-driver.ts");
  return runDriver(home, "org.apache.hadoop.mapred.JobClient", words);
}

export function formatJobTable(jobs: JobSummary[]): string {
  const ifRunning = (value: (job: JobSummary) => number) => (job: JobSummary) =>
    isFinalState(job.state) ? "N/A" : value(job);
  const table = formatHadoopTable(jobs, {
    JobId: [23, (job) => job.id],
    JobName: [20, (job) => job.name.slice(0, 20)],
    State: [10, (job) => job.state],
    StartTime: [14, (job) => isoToUnixMs(job.submittedAt)],
    UserName: [12, (job) => job.user],
    Queue: [12, (job) => job.queue],
    Priority: [10, (job) => job.priority],
    UsedContainers: [15, ifRunning(({ maps, reduces }) => maps.running + reduces.running)],
    RsvdContainers: [15, ifRunning(() => 0)],
    UsedMem: [8, () => "N/A"],
    RsvdMem: [8, () => "N/A"],
    NeededMem: [10, () => "N/A"],
    "AM info": [10, (job) => job.trackingUrl || "N/A"],
  });
  return `Total jobs:${jobs.length}\n${table}`;
}
