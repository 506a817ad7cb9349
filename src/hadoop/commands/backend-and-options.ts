// What `mapred` and `yarn` have in common.

import { connect, type Cluster } from "../../client/cluster/cluster.ts";
import type { Jobs } from "../../client/cluster/jobs.ts";
import { LocalHistory } from "../../local/history.ts";
import { findHomeTracker } from "./hadoop-home.ts";
import type { JobDetails, JobSummary } from "../../model/job-status.ts";
import { badOptionError, hasErrorCode, type HowdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { findApplications, MAX_APPLICATIONS, type ApplicationSearch } from "../../protocol/yarn.ts";
import type { Terminal } from "../../cli/output/terminal.ts";

const CONNECT_RETRY_MS = 5000;
export const KILL_WAIT_MS = 10_000;
export const ACTIVE_APPLICATION_STATES = ["SUBMITTED", "ACCEPTED", "RUNNING"];

/** The home's cluster, or else this user's local runs. */
export class HadoopBackend {
  readonly #cluster: Cluster | null;
  readonly jobs: Jobs | LocalHistory;

  constructor(terminal: Terminal) {
    const tracker = findHomeTracker();
    const onDelay = (reason: string) => terminal.warn(`${reason} Trying again.`);
    this.#cluster = tracker && connect({ ...tracker, patienceMs: CONNECT_RETRY_MS, onDelay });
    this.jobs = this.#cluster?.jobs ?? new LocalHistory();
  }

  get isLocal(): boolean {
    return this.#cluster === null;
  }

  /** Without one, `connect` says how to get one. */
  get cluster(): Cluster {
    return this.#cluster ?? connect();
  }

  findJobs(search: ApplicationSearch, queue?: string): Promise<JobSummary[]> {
    const limitOption = this.isLocal ? { limit: MAX_APPLICATIONS } : {};
    return findApplications(async (page) => this.jobs.list({ ...page, ...limitOption, queue }), search);
  }

  async findJob(id: JobId): Promise<JobDetails | null> {
    try {
      return await this.jobs.get(id);
    } catch (error) {
      if (hasErrorCode(error, "NOT_FOUND")) return null;
      throw error;
    }
  }
}

/** They choose Hadoop's services. Here the home or the login does. */
export function withoutGenericOptions(words: string[]): string[] {
  const [first = ""] = words;
  if (/^-(D|conf|fs|jt)$/.test(first)) return withoutGenericOptions(words.slice(2));
  return first.startsWith("-D") ? withoutGenericOptions(words.slice(1)) : words;
}

export function hadoopUsageError(command: string, options: Record<string, string>): HowdahError {
  const usage = Object.entries(options).map(([name, rest]) => `-${name} ${rest}`.trim());
  return badOptionError(`These are not the options of \`${command}\`.`, `Usage: ${command} ${usage.join(" | ")}`);
}

/** Options such as `-appStates A,B`, each with the words that follow it. */
export function parseHadoopOptions(
  words: string[],
  known: string[],
  makeUsageError: () => Error,
): Map<string, string[]> {
  const options = new Map<string, string[]>();
  let values: string[] | undefined;
  for (const word of withoutGenericOptions(words)) {
    const [, name, attached] = /^--?([a-z]\w*)(?:=(.*))?$/is.exec(word) ?? [];
    if (name !== undefined && known.includes(name))
      options.set(name, (values = attached === undefined ? [] : [attached]));
    else if (name === undefined && values) values.push(word);
    else throw makeUsageError();
  }
  return options;
}

export const splitCommaLists = (values: string[] = []): string[] =>
  values
    .flatMap((list) => list.split(","))
    .map((item) => item.trim())
    .filter(Boolean);

export function throwInvalidId(text: string, kind: "job" | "application" | "attempt"): never {
  const example = `${kind}_1700000000000_0001${kind === "attempt" ? "_m_000000_0" : ""}`;
  throw badOptionError(`${quoteExcerpt(text)} is not the id of any ${kind}.`, `One looks like ${example}.`);
}
