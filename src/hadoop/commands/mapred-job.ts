// `mapred job`, and `hadoop job`.

import { JOB_OPTIONS, NOT_PROVIDED_JOB_OPTIONS } from "../streaming/command-tables.ts";
import { counterValue, formatCounters } from "../streaming/outcomes.ts";
import { parsePriority } from "../streaming/terms.ts";
import { API_ROOT, type JobSummary, type WorkerState } from "../../protocol/api.ts";
import { hasCode, unsupported } from "../../model/errors.ts";
import { isAttemptId, isJobId } from "../../model/ids.ts";
import { isFinal } from "../../model/status.ts";
import { diagnosticsOf, epochMsOf, nodeIdOf } from "../../protocol/yarn.ts";
import { oneLine, type Terminal } from "../../cli/terminal.ts";
import { matching, wholeNumber } from "../../cli/values.ts";
import { fail, print, tableOf } from "./printing.ts";
import { KILL_WAIT_MS, notAnId, Place, UNFINISHED, usageError, withoutGenericOptions } from "./shared.ts";
import { printTaskLogs } from "./yarn-logs.ts";

type Option = keyof typeof JOB_OPTIONS;
/** The words have been counted, and a job's id among them checked. */
type Action = (place: Place, words: [string, string, string], terminal: Terminal) => Promise<number>;

const attemptIn = (text: string) => (isAttemptId(text) ? text : notAnId(text, "attempt"));

const stopAttempt =
  (how: "kill" | "fail"): Action =>
  async ({ cluster }, [id]) => {
    try {
      await cluster.jobs[`${how}Attempt`](attemptIn(id));
    } catch (error) {
      if (hasCode(error, "NOT_FOUND", "CONFLICT")) return fail(`Could not ${how} task ${id}`);
      throw error;
    }
    return print(`Killed task ${id}${how === "fail" ? " by failing it" : ""}`);
  };

const listWorkers =
  (...states: WorkerState[]): Action =>
  async ({ cluster }) =>
    print(
      ...(await cluster.workers.list())
        .filter(({ state }) => states.includes(state))
        .map((worker) => `tracker_${nodeIdOf(worker)}`),
    );

const ACTIONS: Record<Option, Action> = {
  async list(place, [scope]) {
    if (scope && scope !== "all") throw usageError("mapred job", { list: JOB_OPTIONS.list });
    return print(jobTable(await place.find({ states: scope ? [] : UNFINISHED })));
  },

  async status({ jobs }, [id]) {
    const job = await jobs.get(id);
    const completion = (side: "maps" | "reduces") => {
      const fraction = job.state === "SUCCEEDED" ? 1 : job[side].tasks > 0 ? job[side].fraction : 0;
      return Number.isInteger(fraction) ? fraction.toFixed(1) : String(Number(fraction.toFixed(6)));
    };
    return print(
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
      `reason for failure: ${oneLine(diagnosticsOf(job))}`,
      formatCounters(job.counters, oneLine).trimEnd(),
    );
  },

  counter: async ({ jobs }, [id, group, name]) => print(counterValue((await jobs.get(id)).counters, group, name)),

  async kill({ jobs }, [id]) {
    const state = await jobs.kill(id, { waitMs: KILL_WAIT_MS });
    if (state === "KILLED" || !isFinal(state)) return print(`Killed job ${id}`);
    return fail(`Could not kill the job ${id}, as it has already ${state.toLowerCase()}.`);
  },

  async "set-priority"({ cluster }, [id, priority]) {
    await cluster.jobs.setPriority(id, parsePriority(priority));
    return print("Changed job priority.");
  },

  async events({ cluster }, [id, start, most]) {
    const [from, limit] = [wholeNumber("The first event", start, 0), wholeNumber("The number of events", most, 0)];
    const lines = [];
    for await (const { status, attempt } of cluster.jobs.events(id, { from })) {
      if (lines.length === limit) break;
      lines.push(`${status} ${attempt.id} ${cluster.url}${API_ROOT}/attempts/${attempt.id}/logs/stderr`);
    }
    return print(
      [`Task completion events for ${id}`, `Number of events (from ${from}) are: ${lines.length}`, ...lines].join(
        "\n",
      ),
    );
  },

  "kill-task": stopAttempt("kill"),
  "fail-task": stopAttempt("fail"),

  async "list-attempt-ids"({ cluster }, [id, type, state]) {
    const kind = matching("The task type", type.toLowerCase(), /^(map|reduce)$/, "MAP or REDUCE");
    const states = "running, completed, failed, killed or pending";
    const wanted = matching(
      "The task state",
      state.toUpperCase(),
      /^(RUNNING|COMPLETED|FAILED|KILLED|PENDING)$/,
      states,
    );
    for (const attempt of await cluster.jobs.attempts(id))
      if (attempt.task === kind && attempt.state === wanted.replace("COMPLETED", "SUCCEEDED")) print(attempt.id);
    return 0;
  },

  "list-active-trackers": listWorkers("ACTIVE", "DRAINING"),
  "list-blacklisted-trackers": listWorkers("SET_ASIDE"),

  logs: async (place, [id, attempt], terminal) =>
    printTaskLogs(place, await place.jobs.get(id), attempt ? { container: attemptIn(attempt) } : {}, terminal),
};

export async function mapredJob(given: string[], terminal: Terminal): Promise<number> {
  const [option = "", ...words] = withoutGenericOptions(given);
  const name = option.slice(1) as Option;
  if (Object.hasOwn(NOT_PROVIDED_JOB_OPTIONS, name))
    throw unsupported(`\`mapred job ${option}\``, NOT_PROVIDED_JOB_OPTIONS[name]!);
  if (!option.startsWith("-") || !Object.hasOwn(ACTIONS, name)) throw usageError("mapred job", JOB_OPTIONS);
  const form = JOB_OPTIONS[name].split(" ").filter(Boolean);
  if (words.length > form.length || words.length < form.filter((word) => word.startsWith("<")).length)
    throw usageError("mapred job", { [name]: JOB_OPTIONS[name] });
  const [first = "", second = "", third = ""] = words;
  if (form[0] === "<job-id>" && !isJobId(first)) notAnId(first, "job");
  try {
    return await ACTIONS[name](new Place(terminal), [first, second, third], terminal);
  } catch (error) {
    if (hasCode(error, "NOT_FOUND")) return fail(`Could not find job ${first}`);
    throw error;
  }
}

export function jobTable(jobs: JobSummary[]): string {
  const whileLive = (value: (job: JobSummary) => number) => (job: JobSummary) =>
    isFinal(job.state) ? "N/A" : value(job);
  const table = tableOf(jobs, {
    JobId: [23, (job) => job.id],
    JobName: [20, (job) => job.name.slice(0, 20)],
    State: [10, (job) => job.state],
    StartTime: [14, (job) => epochMsOf(job.submittedAt)],
    UserName: [12, (job) => job.user],
    Queue: [12, (job) => job.queue],
    Priority: [10, (job) => job.priority],
    UsedContainers: [15, whileLive(({ maps, reduces }) => maps.running + reduces.running)],
    RsvdContainers: [15, whileLive(() => 0)],
    UsedMem: [8, () => "N/A"],
    RsvdMem: [8, () => "N/A"],
    NeededMem: [10, () => "N/A"],
    "AM info": [10, (job) => job.trackingUrl || "N/A"],
  });
  return `Total jobs:${jobs.length}\n${table}`;
}
