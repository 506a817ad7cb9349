import { useMemo } from "react";
import type { JobDetails } from "../../../src/protocol/api.ts";
import { isTask } from "../../../src/model/ids.ts";
import { here, useAddress, withParams } from "../../data/address.ts";
import { durationOf, findAttempt, idOf, nameOf, phasesOf, type Attempt } from "../../data/attempts.ts";
import { duration } from "../../data/format.ts";
import { useTimeline, type Timeline } from "../../data/job.ts";
import { report } from "../../data/report.ts";
import { Badge, Link } from "../../parts/basics.tsx";
import { Pick, Search, Switch } from "../../parts/filters.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { PagedTable } from "../../parts/table.tsx";
import { AttemptPanel, describePhases } from "./attempt-panel.tsx";
import { workColourOf } from "./timeline-paint.ts";

export function Attempts({ job }: { job: JobDetails }) {
  return (
    <>
      <div className="filters">
        <Search param="search" label="Search by worker or task number" />
        <Switch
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
          <Pick
            param="task"
            label="Kind of task"
            choices={[
              ["", "Maps and reduces"],
              ["map", "Maps"],
              ["reduce", "Reduces"],
            ]}
          />
        )}
        <Pick
          param="order"
          label="Order"
          choices={[
            ["", "Earliest first"],
            ["latest", "Latest first"],
            ["slowest", "Slowest first"],
          ]}
        />
      </div>
      <Loaded answer={useTimeline(job)}>{(timeline) => <Listed job={job} timeline={timeline} />}</Loaded>
    </>
  );
}

function Listed({ job, timeline: { attempts, nowMs } }: { job: JobDetails; timeline: Timeline }) {
  const { search = "", show, task, order, attempt: selectedId } = useAddress().params;
  const [shown, longestMs] = useMemo(() => {
    const word = search.trim().toLowerCase();
    const isFound = (each: Attempt) =>
      /^\d+$/.test(word)
        ? isTask(each.task) && (each.arrayIndex ?? each.index) === Number(word)
        : each.worker.toLowerCase().includes(word);
    const isInState = (each: Attempt) =>
      show === "speculative" ? each.isSpeculative : each.state === show?.toUpperCase();
    const found = attempts.filter(
      (each) => (!word || isFound(each)) && (!show || isInState(each)) && (!task || each.task === task),
    );
    if (order === "slowest") found.sort((a, b) => durationOf(b, nowMs) - durationOf(a, nowMs));
    if (order === "latest") found.reverse();
    return [found, found.reduce((most, each) => Math.max(most, durationOf(each, nowMs)), 1)];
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
          <Empty title={attempts.length === 0 ? "Nothing has run yet" : "No attempt matches"} />
        ) : (
          <PagedTable
            label="Attempts"
            rows={shown}
            keyOf={({ number }) => number}
            columns={[
              {
                name: "Attempt",
                look: "wide",
                cell: (each) => (
                  <>
                    <Link to={here({ attempt: idOf(job.id, each) })}>{nameOf(job.kind, each)}</Link>
                    {each.isSpeculative && <small>Speculative</small>}
                  </>
                ),
              },
              { name: "State", cell: ({ state }) => <Badge state={state} /> },
              { name: "Worker", cell: ({ worker }) => worker },
              {
                name: "Started after",
                look: "number",
                cell: ({ startMs }) => duration(startMs - Date.parse(job.submittedAt)),
              },
              { name: "Took", look: "number", cell: (each) => duration(durationOf(each, nowMs)) },
              {
                name: "Phases",
                look: "main",
                cell: (each) => (
                  <div
                    className="meter bare"
                    role="img"
                    aria-label={describePhases(job, each, nowMs) || "No time"}
                    title={describePhases(job, each, nowMs)}
                  >
                    {phasesOf(each, nowMs).map(([phase, ms]) => (
                      <span
                        key={phase}
                        className={`fill-${phase === "work" ? workColourOf(each) : phase}`}
                        style={{ width: `${(100 * ms) / longestMs}%` }}
                      />
                    ))}
                  </div>
                ),
              },
              !report && {
                name: "Logs",
                cell: (each) => (
                  <Link
                    aria-label={`Logs of ${nameOf(job.kind, each)}`}
                    to={withParams(`/jobs/${job.id}`, { tab: "logs", attempt: idOf(job.id, each) })}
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
