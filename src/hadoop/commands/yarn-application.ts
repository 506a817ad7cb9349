// `yarn application`. Each job is an application.

import { YARN_APPLICATION_OPTIONS } from "./command-tables.ts";
import { parseHadoopPriority } from "../streaming/submit-options.ts";
import { hasErrorCode } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { isFinalState, type JobDetails, type JobSummary } from "../../model/job-status.ts";
import type { HadoopOptions } from "../options/parser.ts";
import { hadoopUsageError } from "../options/synopsis.ts";
import * as yarn from "../../protocol/yarn.ts";
import { escapeControls, type Terminal } from "../../terminal/terminal.ts";
import { logAsHadoop } from "./hadoop-log.ts";
import { printFailure, printLines, formatHadoopTable } from "./printing.ts";
import { parseApplicationId, parseStates, parseYarnOptions, splitCommaLists, YARN_OPTION } from "./arguments.ts";
import { KILL_WAIT_MS, HadoopBackend, ACTIVE_APPLICATION_STATES } from "./backend.ts";

const ACTIONS = Object.keys(YARN_APPLICATION_OPTIONS);
const OPTIONS = Object.fromEntries(
  [...ACTIONS, "appStates", "appTypes", "appTags", "appId"].map((name) => [name, YARN_OPTION]),
);

const formatProgress = (job: JobSummary) => `${yarn.progressPercentOf(job)}%`;

export const reportNoSuchApplication = (id: JobId): number =>
  printFailure(`Application with id '${yarn.applicationIdOf(id)}' doesn't exist in RM.`);

export async function yarnApplication(words: string[], terminal: Terminal): Promise<number> {
  const makeUsageError = () => hadoopUsageError("yarn application", YARN_APPLICATION_OPTIONS);
  const options = parseYarnOptions(words, OPTIONS, makeUsageError);
  const [action, ...otherActions] = ACTIONS.filter((name) => options.has(name));
  if (action === undefined || otherActions.length > 0) throw makeUsageError();
  const values = options.latest(action) ?? [];
  const needsValue = action !== "list";
  if (needsValue !== values.length > 0) throw makeUsageError();

  const backend = await HadoopBackend.open(terminal);
  const [value = ""] = values;
  if (action === "list") return listApplications(backend, options);
  if (action === "kill")
    return killApplications(
      backend,
      values.map((text) => parseApplicationId(text)),
    );
  if (action === "updatePriority")
    return updatePriority(backend, parseApplicationId(options.latest("appId")?.[0]), value);
  const id = parseApplicationId(value);
  const job = await backend.findJob(id);
  return job ? printLines(...formatApplicationReport(job)) : reportNoSuchApplication(id);
}

async function updatePriority(backend: HadoopBackend, id: JobId, priority: string): Promise<number> {
  const name = yarn.applicationIdOf(id);
  printLines(`Updating priority of an application ${name}`);
  await backend.cluster.jobs.setPriority(id, parseHadoopPriority(priority));
  return printLines(`Successfully updated the application ${name} with priority '${escapeControls(priority)}'`);
}

async function listApplications(backend: HadoopBackend, options: HadoopOptions): Promise<number> {
  const types = splitCommaLists(options.latest("appTypes")).map((type) => type.toUpperCase());
  const tags = splitCommaLists(options.latest("appTags"));
  const states = parseStates(options.latest("appStates"), yarn.APPLICATION_STATES, ACTIVE_APPLICATION_STATES);
  // No job has tags, so a search for a tag finds nothing.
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

/** As in YARN, the exit code is 0 if at least one of the applications was found. */
async function killApplications(backend: HadoopBackend, ids: JobId[]): Promise<number> {
  const exitCodes = [];
  for (const id of ids) exitCodes.push(await killApplication(backend, id));
  return Math.min(...exitCodes);
}

async function killApplication(backend: HadoopBackend, id: JobId): Promise<number> {
  const name = yarn.applicationIdOf(id);
  // A user may have the right to kill a job without the right to see it.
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
