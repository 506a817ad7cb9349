import { useMemo } from "react";
import type { JobSummary, QueueInfo, UserInfo, WorkerInfo } from "../../src/protocol/api.ts";
import { isFinal, JOB_STATES } from "../../src/model/status.ts";
import { formatCount, plural } from "../../src/util/text.ts";
import { oneOf, useAddress } from "../data/address.ts";
import {
  DAY_MS,
  duration,
  elapsedOf,
  fractionOf,
  HOUR_MS,
  inWords,
  KIND_NAMES,
  numberOf,
  percent,
  stateOf,
  sum,
  timeLeft,
} from "../data/format.ts";
import { now } from "../data/http.ts";
import { useApi, useNow } from "../data/live.ts";
import { Ago, Badge, Facts, Heading, Link, Meter, toneOf } from "../parts/basics.tsx";
import { named, Older, Pick, Search, Switch } from "../parts/filters.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { Copyable } from "../parts/text.tsx";

const PAGE_JOBS = 50;
const LIVE_MS = 1500;
/** A filter may have the tracker read all of its history. */
const FILTERED_MS = 5000;
const AGES = new Map([
  ["hour", HOUR_MS],
  ["day", DAY_MS],
  ["week", 7 * DAY_MS],
]);

export function Jobs({ me }: { me: UserInfo }) {
  const { search, state, user, queue, kind, age = "", before } = useAddress().params;
  const since = useMemo(() => (AGES.has(age) ? new Date(now() - AGES.get(age)!).toISOString() : undefined), [age]);
  const filter = {
    search: search?.trim(),
    user,
    queue,
    kind,
    since,
    state: oneOf(state?.toUpperCase(), JOB_STATES),
  };
  const isFiltered = Object.values(filter).some(Boolean);
  const active = state === "active" || undefined;
  const jobs = useApi<JobSummary[]>(
    "/jobs",
    { ...filter, active, before, limit: PAGE_JOBS + 1 },
    isFiltered && !active ? FILTERED_MS : LIVE_MS,
  );
  const queues = useApi<QueueInfo[]>("/queues", {}, FILTERED_MS).data;
  const users = [...new Set([me.name, ...(jobs.data ?? []).map((job) => job.user).toSorted()])];
  return (
    <>
      <Heading title="Jobs" />
      <Overview queues={queues} />
      <div className="filters">
        <Search param="search" label="Search by name, id, user or key" />
        <Switch
          param="state"
          label="State"
          choices={[
            ["", "All"],
            ["active", "Active"],
            ["succeeded", "Succeeded"],
            ["failed", "Failed"],
            ["killed", "Killed"],
          ]}
        />
        <Pick param="user" label="User" choices={[["", "Any user"], ...named(users)]} />
        <Pick
          param="queue"
          label="Queue"
          choices={[["", "Any queue"], ...named((queues ?? []).map(({ name }) => name))]}
        />
        <Pick param="kind" label="Kind" choices={[["", "Any kind"], ...Object.entries(KIND_NAMES)]} />
        <Pick
          param="age"
          label="Submitted"
          choices={[
            ["", "Any time"],
            ["hour", "Last hour"],
            ["day", "Last day"],
            ["week", "Last week"],
          ]}
        />
      </div>
      <div className="card flush" aria-busy={jobs.isPlaceholderData}>
        <Loaded answer={jobs}>
          {(found) =>
            found.length > 0 ? (
              <>
                <JobTable label="Jobs" jobs={found.slice(0, PAGE_JOBS)} />
                <Older next={found.length > PAGE_JOBS ? found[PAGE_JOBS - 1]!.id : null} />
              </>
            ) : isFiltered || active || before ? (
              <Empty title="No job matches">
                <Link to="/jobs">Show all jobs</Link>
              </Empty>
            ) : (
              <Empty title={me.isAdministrator ? "No jobs yet" : "No jobs that you may see"}>
                <p>A job appears here as soon as it is submitted. To try it:</p>
                <Copyable text="howdah exec --array 1-20 -- sleep 2" what="the command" />
              </Empty>
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function Overview({ queues }: { queues: QueueInfo[] | undefined }) {
  const workers = useApi<WorkerInfo[]>("/workers", {}, FILTERED_MS).data;
  const total = (count: (queue: QueueInfo) => number) => (queues ? formatCount(sum(queues, count)) : "–");
  const working = workers?.filter(({ state }) => state === "ACTIVE");
  return (
    <Facts
      look="figures"
      items={{
        "Running jobs": total((queue) => queue.runningJobs),
        "Waiting jobs": total((queue) => queue.waitingJobs),
        "Running tasks": (
          <>
            {total((queue) => queue.runningTasks)} <small>{total((queue) => queue.waitingTasks)} waiting</small>
          </>
        ),
        "Active workers": working ? (
          <>
            {formatCount(working.length)}{" "}
            <small>
              {plural(
                sum(working, ({ slots }) => slots),
                "slot",
              )}
            </small>
          </>
        ) : (
          "–"
        ),
      }}
    />
  );
}

function JobTable({ label, jobs }: { label: string; jobs: JobSummary[] }) {
  const nowMs = useNow();
  return (
    <Table
      label={label}
      rows={jobs}
      keyOf={(job) => job.id}
      columns={[
        {
          name: "Job",
          look: "main",
          cell: (job) => (
            <>
              <Link className="name" to={`/jobs/${job.id}`} title={job.name}>
                {job.name.trim() || job.id}
              </Link>
              <small>
                {numberOf(job.id)} · {KIND_NAMES[job.kind]}
                {job.priority !== "NORMAL" && ` · ${inWords(job.priority)} priority`}
              </small>
            </>
          ),
        },
        { name: "State", cell: (job) => <Badge state={stateOf(job)} /> },
        { name: "Progress", look: "wide", cell: (job) => <Progress job={job} nowMs={nowMs} /> },
        { name: "User", cell: (job) => job.user },
        { name: "Queue", cell: (job) => job.queue },
        { name: "Submitted", cell: (job) => <Ago at={job.submittedAt} nowMs={nowMs} /> },
        { name: "Time", look: "number", cell: (job) => duration(elapsedOf(job, nowMs)) },
      ]}
    />
  );
}

function Progress({ job, nowMs }: { job: JobSummary; nowMs: number }) {
  const [state, fraction, tasks] = [stateOf(job), fractionOf(job), job.maps.tasks + job.reduces.tasks];
  if (job.kind === "pipeline") return <small>{isFinal(job.state) ? "" : "Follows its steps"}</small>;
  const failures = job.failedAttempts > 0 && plural(job.failedAttempts, "failed attempt");
  const notes =
    state === "RUNNING"
      ? [percent(fraction), timeLeft(job, nowMs) ?? failures]
      : [tasks > 0 && plural(tasks, "task"), failures];
  return (
    <div className="gauge">
      {state !== "SUCCEEDED" && <Meter label="Progress" parts={[[toneOf(state), fraction]]} />}
      <small>{notes.filter(Boolean).join(" · ")}</small>
    </div>
  );
}
