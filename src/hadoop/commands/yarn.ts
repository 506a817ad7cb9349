// `yarn application` and `yarn node`.

import { APPLICATION_OPTIONS } from "../streaming/command-tables.ts";
import { parsePriority } from "../streaming/terms.ts";
import type { JobDetails, JobSummary } from "../../protocol/api.ts";
import { badOption, hasCode } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { isFinal } from "../../model/status.ts";
import { excerpt } from "../../util/text.ts";
import * as yarn from "../../protocol/yarn.ts";
import { oneLine, type Terminal } from "../../cli/terminal.ts";
import { log } from "./log.ts";
import { fail, print, tableOf } from "./printing.ts";
import { itemsIn, KILL_WAIT_MS, notAnId, optionsIn, Place, UNFINISHED, usageError } from "./shared.ts";

const percentOf = (job: JobSummary) => `${yarn.progressOf(job)}%`;

export const jobIn = (text = ""): JobId => yarn.jobOfApplication(text) ?? notAnId(text, "application");

export const noSuchApplication = (id: JobId): number =>
  fail(`Application with id '${yarn.applicationIdOf(id)}' doesn't exist in RM.`);

export async function application(words: string[], terminal: Terminal): Promise<number> {
  const refuse = () => usageError("yarn application", APPLICATION_OPTIONS);
  const options = optionsIn(
    words,
    [...Object.keys(APPLICATION_OPTIONS), "appStates", "appTypes", "appTags", "appId"],
    refuse,
  );
  const [action, ...others] = Object.keys(APPLICATION_OPTIONS).filter((name) => options.has(name));
  const values = options.get(action ?? "");
  if (!values || others.length > 0 || (action === "list") !== (values.length === 0)) throw refuse();

  const place = new Place(terminal);
  if (action === "list") return list(place, options);
  if (action === "kill") {
    const codes = [];
    for (const id of values.map((text) => jobIn(text))) codes.push(await kill(place, id));
    return Math.min(...codes); // As in YARN, it is enough that one was found.
  }
  if (action === "updatePriority") {
    const id = jobIn(options.get("appId")?.[0]);
    print(`Updating priority of an application ${yarn.applicationIdOf(id)}`);
    await place.cluster.jobs.setPriority(id, parsePriority(values[0]!));
    return print(
      `Successfully updated the application ${yarn.applicationIdOf(id)} with priority '${oneLine(values[0]!)}'`,
    );
  }
  const job = await place.job(jobIn(values[0]));
  return job ? print(...report(job)) : noSuchApplication(jobIn(values[0]));
}

async function list(place: Place, options: Map<string, string[]>): Promise<number> {
  const types = itemsIn(options.get("appTypes")).map((type) => type.toUpperCase());
  const tags = itemsIn(options.get("appTags"));
  const states = statesIn(options.get("appStates"), yarn.APPLICATION_STATES, UNFINISHED);
  const matches = (job: JobSummary) =>
    tags.length === 0 && (types.length === 0 || types.includes(yarn.applicationTypeOf(job)));
  const jobs = await place.find({ states, matches });
  const filters = `application-types: [${types.join(", ")}], states: [${states.join(", ")}] and tags: [${tags.join(", ")}]`;
  const table = tableOf(jobs, {
    "Application-Id": [30, (job) => yarn.applicationIdOf(job.id)],
    "Application-Name": [20, (job) => job.name],
    "Application-Type": [20, yarn.applicationTypeOf],
    User: [10, (job) => job.user],
    Queue: [10, (job) => job.queue],
    State: [18, yarn.applicationStateOf],
    "Final-State": [18, yarn.finalStatusOf],
    Progress: [15, percentOf],
    "Tracking-URL": [35, (job) => job.trackingUrl || "N/A"],
  });
  return print(`Total number of applications (${filters}):${jobs.length}`, table);
}

function statesIn(values: string[] | undefined, known: readonly string[], byDefault: string[]): readonly string[] {
  const states = itemsIn(values).map((state) => state.toUpperCase());
  if (states.includes("ALL")) return known;
  const unknown = states.find((state) => !known.includes(state));
  if (unknown !== undefined)
    throw badOption(`The state ${excerpt(unknown)} is invalid.`, `The states are ALL, ${known.join(", ")}.`);
  return states.length > 0 ? states : byDefault;
}

async function kill(place: Place, id: JobId): Promise<number> {
  const name = yarn.applicationIdOf(id);
  // The right to kill a job does not bring the right to see it.
  const job = await place
    .job(id)
    .catch((error: unknown) => (hasCode(error, "ACCESS_DENIED") ? undefined : Promise.reject(error)));
  if (job === null) return noSuchApplication(id);
  if (job && isFinal(job.state)) return print(`Application ${name} has already finished `);
  const state = await place.jobs.kill(id, { waitMs: KILL_WAIT_MS });
  print(`Killing application ${name}`);
  if (state === "KILLED") log("INFO", "impl.YarnClientImpl", `Killed application ${name}`);
  return 0;
}

function report(job: JobDetails): string[] {
  const facts = {
    "Application-Id": yarn.applicationIdOf(job.id),
    "Application-Name": job.name,
    "Application-Type": yarn.applicationTypeOf(job),
    User: job.user,
    Queue: job.queue,
    "Application Priority": yarn.priorityNumberOf(job.priority),
    "Start-Time": yarn.epochMsOf(job.submittedAt),
    "Finish-Time": yarn.epochMsOf(job.finishedAt),
    Progress: percentOf(job),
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
    ...Object.entries(facts).map(([name, value]) => `\t${name} : ${oneLine(String(value))}`),
  ];
}

export async function node(words: string[], terminal: Terminal): Promise<number> {
  const refuse = () => usageError("yarn node", { list: "[-all] [-states <states>]" });
  const options = optionsIn(words, ["list", "all", "states"], refuse);
  if (!options.has("list")) throw refuse();
  const states = statesIn(options.has("all") ? ["ALL"] : options.get("states"), yarn.NODE_STATES, ["RUNNING"]);
  const workers = (await new Place(terminal).cluster.workers.list()).filter(({ state }) =>
    states.includes(yarn.NODE_STATE_OF[state]),
  );
  const table = tableOf(workers, {
    "Node-Id": [16, yarn.nodeIdOf],
    "Node-State": [15, ({ state }) => yarn.NODE_STATE_OF[state]],
    "Node-Http-Address": [17, yarn.nodeAddressOf],
    "Number-of-Running-Containers": [28, ({ runningTasks }) => runningTasks],
  });
  return print(`Total Nodes:${workers.length}`, table);
}
