import { useMemo } from "react";
import type { JobDetails } from "../../../src/model/job-status.ts";
import { isMapOrReduce } from "../../../src/model/ids.ts";
import { currentUrlWith, useRoute, withQueryParams } from "../../data/router.ts";
import {
  attemptDurationMs,
  findAttempt,
  timelineAttemptId,
  formatAttemptName,
  attemptPhaseDurations,
  type TimelineAttempt,
} from "../../data/attempts.ts";
import { formatElapsedMs } from "../../data/format.ts";
import { useTimeline, type JobTimeline } from "../../data/job-queries.ts";
import { embeddedReport } from "../../data/embedded-report.ts";
import { StateBadge, Link } from "../../components/primitives.tsx";
import { SelectFilter, SearchFilter, ToggleFilter } from "../../components/filters.tsx";
import { EmptyState, QueryContent } from "../../components/placeholders.tsx";
import { PagedTable } from "../../components/table.tsx";
import { AttemptPanel, describePhases } from "./attempt-panel.tsx";
import { workColourOf } from "./timeline-paint.ts";

export function AttemptsTab({ job }: { job: JobDetails }) {
  return (
    <>
      <div className="filters">
        <SearchFilter param="search" label="Search by worker or task number" />
        <ToggleFilter
          param="show"
          label="State"
          choices={[
            ["", "All"],
            ["running", "Running"],
            ["failed", "Failed"],
            ["killed", "Killed"],
            ["speculative", "Speculative"],
          ]}
        />
        {job.reduces.tasks > 0 && (
          <SelectFilter
            param="task"
            label="Kind of task"
            choices={[
              ["", "Maps and reduces"],
              ["map", "Maps"],
              ["reduce", "Reduces"],
            ]}
          />
        )}
        <SelectFilter
          param="order"
          label="Order"
          choices={[
            ["", "Earliest first"],
            ["latest", "Latest first"],
            ["slowest", "Slowest first"],
          ]}
        />
      </div>
      <QueryContent query={useTimeline(job)}>
        {(timeline) => <AttemptTable job={job} timeline={timeline} />}
      </QueryContent>
    </>
  );
}

function AttemptTable({ job, timeline: { attempts, nowMs } }: { job: JobDetails; timeline: JobTimeline }) {
  const { search = "", show, task, order, attempt: selectedId } = useRoute().params;
  const [shown, longestMs] = useMemo(() => {
    const searchText = search.trim().toLowerCase();
    const matchesSearch = (each: TimelineAttempt) =>
      /^\d+$/.test(searchText)
        ? isMapOrReduce(each.task) && (each.arrayIndex ?? each.index) === Number(searchText)
        : each.worker.toLowerCase().includes(searchText);
    const isInState = (each: TimelineAttempt) =>
      show === "speculative" ? each.isSpeculative : each.state === show?.toUpperCase();
    const found = attempts.filter(
      (each) => (!searchText || matchesSearch(each)) && (!show || isInState(each)) && (!task || each.task === task),
    );
    if (order === "slowest") found.sort((a, b) => attemptDurationMs(b, nowMs) - attemptDurationMs(a, nowMs));
    if (order === "latest") found.reverse();
    return [found, found.reduce((most, each) => Math.max(most, attemptDurationMs(each, nowMs)), 1)];
  }, [attempts, nowMs, search, show, task, order]);
  const selected = findAttempt(job.id, attempts, selectedId);
  return (
    <>
      {selected && (
        <section aria-label="The chosen attempt" key={selectedId} ref={bringIntoView}>
          <AttemptPanel job={job} attempt={selected} nowMs={nowMs} />
        </section>
      )}
      <div className="card flush">
        {shown.length === 0 ? (
          <EmptyState title={attempts.length === 0 ? "Nothing has run yet" : "No attempt matches"} />
        ) : (
          <PagedTable
            label="Attempts"
            rows={shown}
            keyOf={({ number }) => number}
            columns={[
              {
                name: "Attempt",
                variant: "wide",
                cell: (each) => (
                  <>
                    <Link to={currentUrlWith({ attempt: timelineAttemptId(job.id, each) })}>
                      {formatAttemptName(job.kind, each)}
                    </Link>
                    {each.isSpeculative && <small>Speculative</small>}
                  </>
                ),
              },
              { name: "State", cell: ({ state }) => <StateBadge state={state} /> },
              { name: "Worker", cell: ({ worker }) => worker },
              {
                name: "Started after",
                variant: "number",
                cell: ({ startMs }) => formatElapsedMs(startMs - Date.parse(job.submittedAt)),
              },
              { name: "Took", variant: "number", cell: (each) => formatElapsedMs(attemptDurationMs(each, nowMs)) },
              {
                name: "Phases",
                variant: "main",
                cell: (each) => (
                  <div
                    className="meter bare"
                    role="img"
                    aria-label={describePhases(job, each, nowMs) || "No time"}
                    title={describePhases(job, each, nowMs)}
                  >
                    {attemptPhaseDurations(each, nowMs).map(([phase, ms]) => (
                      <span
                        key={phase}
                        className={`fill-${phase === "work" ? workColourOf(each) : phase}`}
                        style={{ width: `${(100 * ms) / longestMs}%` }}
                      />
                    ))}
                  </div>
                ),
              },
              !embeddedReport && {
                name: "Logs",
                cell: (each) => (
                  <Link
                    aria-label={`Logs of ${formatAttemptName(job.kind, each)}`}
                    to={withQueryParams(`/jobs/${job.id}`, {
                      tab: "logs",
                      attempt: timelineAttemptId(job.id, each),
                    })}
                  >
                    Logs
                  </Link>
                ),
              },
            ]}
          />
        )}
      </div>
    </>
  );
}

function bringIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}
