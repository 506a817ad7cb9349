import { useMemo } from "react";
import type { QueueInfo, UserInfo, WorkerInfo } from "../../src/protocol/api.ts";
import { isFinalState, JOB_STATES, type JobSummary } from "../../src/model/job-status.ts";
import { JOB_KINDS, traitsOf } from "../../src/model/job-kinds.ts";
import { formatCount, formatPlural } from "../../src/util/text.ts";
import { matchChoice, useRoute } from "../data/router.ts";
import {
  DAY_MS,
  formatElapsedMs,
  jobElapsedMs,
  jobProgressOf,
  HOUR_MS,
  toSentenceCase,
  formatJobNumber,
  formatPercent,
  displayStateOf,
  sum,
  formatTimeLeft,
} from "../data/format.ts";
import { trackerNowMs } from "../data/http.ts";
import { usePolledApi, useNow } from "../data/polling.ts";
import {
  RelativeTime,
  StateBadge,
  DescriptionList,
  PageHeading,
  Link,
  ProgressBar,
  toneOf,
} from "../components/primitives.tsx";
import { toFilterChoices, CursorPager, SelectFilter, SearchFilter, ToggleFilter } from "../components/filters.tsx";
import { EmptyState, QueryContent } from "../components/placeholders.tsx";
import { Table } from "../components/table.tsx";
import { CopyableText } from "../components/text.tsx";

const PAGE_SIZE = 50;
const POLL_MS = 1500;
/** A filtered list is polled less often, because a filter can make the tracker scan its whole history. */
const FILTERED_POLL_MS = 5000;
const AGE_FILTERS_MS = new Map([
  ["hour", HOUR_MS],
  ["day", DAY_MS],
  ["week", 7 * DAY_MS],
]);

export function JobListView({ me }: { me: UserInfo }) {
  const { search, state, user, queue, kind, age = "", before } = useRoute().params;
  const since = useMemo(
    () => (AGE_FILTERS_MS.has(age) ? new Date(trackerNowMs() - AGE_FILTERS_MS.get(age)!).toISOString() : undefined),
    [age],
  );
  const filter = {
    search: search?.trim(),
    user,
    queue,
    kind,
    since,
    state: matchChoice(state?.toUpperCase(), JOB_STATES),
  };
  const isFiltered = Object.values(filter).some(Boolean);
  const active = state === "active" || undefined;
  const jobs = usePolledApi<JobSummary[]>(
    "/jobs",
    { ...filter, active, before, limit: PAGE_SIZE + 1 },
    isFiltered && !active ? FILTERED_POLL_MS : POLL_MS,
  );
  const queues = usePolledApi<QueueInfo[]>("/queues", {}, FILTERED_POLL_MS).data;
  const users = [...new Set([me.name, ...(jobs.data ?? []).map((job) => job.user).toSorted()])];
  return (
    <>
      <PageHeading title="Jobs" />
      <ClusterTotals queues={queues} />
      <div className="filters">
        <SearchFilter param="search" label="Search by name, id, user or key" />
        <ToggleFilter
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
        <SelectFilter param="user" label="User" choices={[["", "Any user"], ...toFilterChoices(users)]} />
        <SelectFilter
          param="queue"
          label="Queue"
          choices={[["", "Any queue"], ...toFilterChoices((queues ?? []).map(({ name }) => name))]}
        />
        <SelectFilter
          param="kind"
          label="Kind"
          choices={[
            ["", "Any kind"],
            ...JOB_KINDS.map((each): [string, string] => [each, traitsOf({ kind: each }).label]),
          ]}
        />
        <SelectFilter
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
        <QueryContent query={jobs}>
          {(found) =>
            found.length > 0 ? (
              <>
                <JobTable label="Jobs" jobs={found.slice(0, PAGE_SIZE)} />
                <CursorPager next={found.length > PAGE_SIZE ? found[PAGE_SIZE - 1]!.id : null} />
              </>
            ) : (
              <EmptyJobList me={me} isFiltered={Boolean(isFiltered || active || before)} />
            )
          }
        </QueryContent>
      </div>
    </>
  );
}

function EmptyJobList({ me, isFiltered }: { me: UserInfo; isFiltered: boolean }) {
  return isFiltered ? (
    <EmptyState title="No job matches">
      <Link to="/jobs">Show all jobs</Link>
    </EmptyState>
  ) : (
    <EmptyState title={me.isAdministrator ? "No jobs yet" : "No jobs that you may see"}>
      <p>A job appears here as soon as it is submitted. To try it:</p>
      <CopyableText text="howdah exec --array 1-20 -- sleep 2" what="the command" />
    </EmptyState>
  );
}

function ClusterTotals({ queues }: { queues: QueueInfo[] | undefined }) {
  const workers = usePolledApi<WorkerInfo[]>("/workers", {}, FILTERED_POLL_MS).data;
  const total = (count: (queue: QueueInfo) => number) => (queues ? formatCount(sum(queues, count)) : "–");
  const working = workers?.filter(({ state }) => state === "ACTIVE");
  return (
    <DescriptionList
      variant="figures"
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
              {formatPlural(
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
          variant: "main",
          cell: (job) => (
            <>
              <Link className="name" to={`/jobs/${job.id}`} title={job.name}>
                {job.name.trim() || job.id}
              </Link>
              <small>
                {formatJobNumber(job.id)} · {traitsOf(job).label}
                {job.priority !== "NORMAL" && ` · ${toSentenceCase(job.priority)} priority`}
              </small>
            </>
          ),
        },
        { name: "State", cell: (job) => <StateBadge state={displayStateOf(job)} /> },
        { name: "Progress", variant: "wide", cell: (job) => <ProgressCell job={job} nowMs={nowMs} /> },
        { name: "User", cell: (job) => job.user },
        { name: "Queue", cell: (job) => job.queue },
        { name: "Submitted", cell: (job) => <RelativeTime at={job.submittedAt} nowMs={nowMs} /> },
        { name: "Time", variant: "number", cell: (job) => formatElapsedMs(jobElapsedMs(job, nowMs)) },
      ]}
    />
  );
}

function ProgressCell({ job, nowMs }: { job: JobSummary; nowMs: number }) {
  const state = displayStateOf(job);
  const fraction = jobProgressOf(job);
  const tasks = job.maps.tasks + job.reduces.tasks;
  if (!traitsOf(job).hasOwnTasks) return <small>{isFinalState(job.state) ? "" : "Follows its steps"}</small>;
  const failures = job.failedAttempts > 0 && formatPlural(job.failedAttempts, "failed attempt");
  const notes =
    state === "RUNNING"
      ? [formatPercent(fraction), formatTimeLeft(job, nowMs) ?? failures]
      : [tasks > 0 && formatPlural(tasks, "task"), failures];
  return (
    <div className="gauge">
      {state !== "SUCCEEDED" && <ProgressBar label="Progress" parts={[[toneOf(state), fraction]]} />}
      <small>{notes.filter(Boolean).join(" · ")}</small>
    </div>
  );
}
