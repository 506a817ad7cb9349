// `yarn application` and `yarn node`.

import { YARN_APPLICATION_OPTIONS } from "./command-tables.ts";
import { parseHadoopPriority } from "../streaming/submit-options.ts";
import { badOptionError, hasErrorCode } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { isFinalState, type JobDetails, type JobSummary } from "../../model/job-status.ts";
import { quoteExcerpt } from "../../util/text.ts";
import * as yarn from "../../protocol/yarn.ts";
import { escapeControls, type Terminal } from "../../cli/output/terminal.ts";
import { logAsHadoop } from "./hadoop-log.ts";
import { printFailure, printLines, formatHadoopTable } from "./printing.ts";
import {
  splitCommaLists,
  KILL_WAIT_MS,
  throwInvalidId,
  parseHadoopOptions,
  HadoopBackend,
  ACTIVE_APPLICATION_STATES,
  hadoopUsageError,
} from "./backend-and-options.ts";

const formatProgress = (job: JobSummary) => `${yarn.progressPercentOf(job)}%`;

export const parseApplicationId = (text = ""): JobId =>
  yarn.applicationIdToJobId(text) ?? throwInvalidId(text, "application");

export const reportNoSuchApplication = (id: JobId): number =>
  printFailure(`Application with id '${yarn.applicationIdOf(id)}' doesn't exist in RM.`);

export async function yarnApplication(words: string[], terminal: Terminal): Promise<number> {
  const makeUsageError = () => hadoopUsageError("yarn application", YARN_APPLICATION_OPTIONS);
  const options = parseHadoopOptions(
    words,
    [...Object.keys(YARN_APPLICATION_OPTIONS), "appStates", "appTypes", "appTags", "appId"],
    makeUsageError,
  );
  const [action, ...others] = Object.keys(YARN_APPLICATION_OPTIONS).filter((name) => options.has(name));
  const values = options.get(action ?? "");
  if (!values || others.length > 0 || (action === "list") !== (values.length === 0)) throw makeUsageError();

  const backend = new HadoopBackend(terminal);
  if (action === "list") return listApplications(backend, options);
  if (action === "kill") {
    const codes = [];
    for (const id of values.map((text) => parseApplicationId(text))) codes.push(await killApplication(backend, id));
    return Math.min(...codes); // As in YARN, it is enough that one was found.
  }
  if (action === "updatePriority") {
    const id = parseApplicationId(options.get("appId")?.[0]);
    printLines(`Updating priority of an application ${yarn.applicationIdOf(id)}`);
    await backend.cluster.jobs.setPriority(id, parseHadoopPriority(values[0]!));
    return printLines(
      `Successfully updated the application ${yarn.applicationIdOf(id)} with priority '${escapeControls(values[0]!)}'`,
    );
  }
  const job = await backend.findJob(parseApplicationId(values[0]));
  return job ? printLines(...formatApplicationReport(job)) : reportNoSuchApplication(parseApplicationId(values[0]));
}

async function listApplications(backend: HadoopBackend, options: Map<string, string[]>): Promise<number> {
  const types = splitCommaLists(options.get("appTypes")).map((type) => type.toUpperCase());
  const tags = splitCommaLists(options.get("appTags"));
  const states = parseStates(options.get("appStates"), yarn.APPLICATION_STATES, ACTIVE_APPLICATION_STATES);
  const matches = (job: JobSummary) =>
    tags.length === 0 && (types.length === 0 || types.includes(yarn.applicationTypeOf(job)));
  const jobs = await backend.findJobs({ states, matches });
  const filters = `application-types: [${types.join(", ")}], states: [${states.join(", ")}] and tags: [${tags.join(", ")}]`;
  const table = formatHadoopTable(jobs, {
    "Application-Id": [30, (job) => yarn.applicationIdOf(job.id)],
    "Application-Name": [20, (job) => job.name],
    "Application-Type": [20, yarn.applicationTypeOf],
    User: [10, (job) => job.user],
    Queue: [10, (job) => job.queue],
    State: [18, yarn.applicationStateOf],
    "Final-State": [18, yarn.finalStatusOf],
    Progress: [15, formatProgress],
    "Tracking-URL": [35, (job) => job.trackingUrl || "N/A"],
  });
  return printLines(`Total number of applications (${filters}):${jobs.length}`, table);
}

function parseStates(
  values: string[] | undefined,
  known: readonly string[],
  defaultStates: string[],
): readonly string[] {
  const states = splitCommaLists(values).map((state) => state.toUpperCase());
  if (states.includes("ALL")) return known;
  const unknown = states.find((state) => !known.includes(state));
  if (unknown !== undefined)
    throw badOptionError(
      `The state ${quoteExcerpt(unknown)} is invalid.`,
      `The states are ALL, ${known.join(", ")}.`,
    );
  return states.length > 0 ? states : defaultStates;
}

async function killApplication(backend: HadoopBackend, id: JobId): Promise<number> {
  const name = yarn.applicationIdOf(id);
  // The right to kill a job does not bring the right to see it.
  const job = await backend
    .findJob(id)
    .catch((error: unknown) => (hasErrorCode(error, "ACCESS_DENIED") ? undefined : Promise.reject(error)));
  if (job === null) return reportNoSuchApplication(id);
  if (job && isFinalState(job.state)) return printLines(`Application ${name} has already finished `);
  const state = await backend.jobs.kill(id, { waitMs: KILL_WAIT_MS });
  printLines(`Killing application ${name}`);
  if (state === "KILLED") logAsHadoop("INFO", "impl.YarnClientImpl", `Killed application ${name}`);
  return 0;
}

function formatApplicationReport(job: JobDetails): string[] {
  const fields = {
    "Application-Id": yarn.applicationIdOf(job.id),
    "Application-Name": job.name,
    "Application-Type": yarn.applicationTypeOf(job),
    User: job.user,
    Queue: job.queue,
    "Application Priority": yarn.priorityNumberOf(job.priority),
    "Start-Time": yarn.isoToUnixMs(job.submittedAt),
    "Finish-Time": yarn.isoToUnixMs(job.finishedAt),
    Progress: formatProgress(job),
    State: yarn.applicationStateOf(job),
    "Final-State": yarn.finalStatusOf(job),
    "Tracking-URL": job.trackingUrl || "N/A",
    "RPC Port": -1,
    "AM Host": "N/A",
    "Log Aggregation Status": "DISABLED",
    Diagnostics: yarn.diagnosticsOf(job),
    "Unmanaged Application": false,
  };
  return [
    "Application Report : ",
    ...Object.entries(fields).map(([name, value]) => `\t${name} : ${escapeControls(String(value))}`),
  ];
}

export async function yarnNode(words: string[], terminal: Terminal): Promise<number> {
  const makeUsageError = () => hadoopUsageError("yarn node", { list: "[-all] [-states <states>]" });
  const options = parseHadoopOptions(words, ["list", "all", "states"], makeUsageError);
  if (!options.has("list")) throw makeUsageError();
  const states = parseStates(options.has("all") ? ["ALL"] : options.get("states"), yarn.NODE_STATES, ["RUNNING"]);
  const workers = (await new HadoopBackend(terminal).cluster.workers.list()).filter(({ state }) =>
    states.includes(yarn.NODE_STATE_BY_WORKER_STATE[state]),
  );
  const table = formatHadoopTable(workers, {
    "Node-Id": [16, yarn.nodeIdOf],
    "Node-State": [15, ({ state }) => yarn.NODE_STATE_BY_WORKER_STATE[state]],
    "Node-Http-Address": [17, yarn.nodeAddressOf],
    "Number-of-Running-Containers": [28, ({ runningTasks }) => runningTasks],
  });
  return printLines(`Total Nodes:${workers.length}`, table);
}
