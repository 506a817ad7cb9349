// Is it done? Why did it fail? Why is it slow? In that order, with a failure's cause first of all.

import { useMemo } from "react";
import type { JobDetails } from "../../../src/protocol/api.ts";
import { didNotStart, isFinal, type PhaseStatus } from "../../../src/model/status.ts";
import { formatBytes, formatCount, plural } from "../../../src/util/text.ts";
import {
  duration,
  elapsedOf,
  fractionOf,
  fullTime,
  inWords,
  percent,
  stateOf,
  timeLeft,
} from "../../data/format.ts";
import { usePartitions, useReasons, useSteps, useTimeline } from "../../data/job.ts";
import { useNow } from "../../data/live.ts";
import { Card, Facts, Meter } from "../../parts/basics.tsx";
import { Problem } from "../../parts/states.tsx";
import { Prose } from "../../parts/text.tsx";
import { Cause, OtherFailures } from "./failures.tsx";
import { findingsOf } from "./findings.ts";
import { PartitionCard } from "./partitions.tsx";
import { PipelineGraph } from "./pipeline.tsx";
import { TimelineCard } from "./timeline.tsx";

export function Overview({ job }: { job: JobDetails }) {
  const steps = useSteps(job);
  const failedStep = steps.find((step) => step?.state === "FAILED" && !didNotStart(step));
  return (
    <>
      {(job.state === "FAILED" || failedStep) && <Cause job={job} step={failedStep} />}
      {job.kind === "pipeline" ? (
        <>
          <Progress job={job} />
          <PipelineGraph job={job} steps={steps} />
        </>
      ) : (
        <Tasks job={job} />
      )}
      <Card title="Details">
        <Facts
          items={{
            Submitted: fullTime(Date.parse(job.submittedAt)),
            Started: job.startedAt && fullTime(Date.parse(job.startedAt)),
            Ended: job.finishedAt && fullTime(Date.parse(job.finishedAt)),
            "Submitted from": [job.submitHost, job.submitAddress].filter(Boolean).join(", "),
            Priority: inWords(job.priority),
            Key: job.key,
            "Scratch space": job.scratchBytes > 0 && formatBytes(job.scratchBytes),
            "Tracker restarts": job.restarts > 0 && job.restarts,
            "Rerun of": job.rerunOf && <Prose text={job.rerunOf} />,
            "Rerun as": job.rerunAs && <Prose text={job.rerunAs} />,
            "Step data": job.state !== "SUCCEEDED" && job.intermediate,
            "Runs after": job.kind !== "pipeline" && job.after.length > 0 && <Prose text={job.after.join(", ")} />,
          }}
        />
      </Card>
    </>
  );
}

function Tasks({ job }: { job: JobDetails }) {
  const { data: timeline, error } = useTimeline(job);
  const partitions = usePartitions(job).data;
  const reasons = (useReasons(job).data ?? []).filter(({ code }) => code !== "NONE" && !isFinal(job.state));
  const findings = useMemo(
    () => (timeline && !timeline.hasMore ? findingsOf(job, timeline, partitions) : []),
    [job, timeline, partitions],
  );
  // A finding names the key, which the tracker's own reason cannot.
  const told = [
    ...reasons.filter(({ code }) => code !== "HOT_KEY" || !findings.some(({ isOfSkew }) => isOfSkew)),
    ...findings,
  ];
  const isWaiting = stateOf(job) === "WAITING";
  const why = (isWaiting || told.length > 0) && (
    <Card
      title={isWaiting ? "Why it waits" : isFinal(job.state) ? "What slowed it down" : "What holds it up"}
      tone={isWaiting ? "warn" : undefined}
    >
      <ul className="reasons">
        {told.map(({ text }, index) => (
          <li key={index}>
            <Prose text={text} />
          </li>
        ))}
        {told.length === 0 && <li>It is about to start.</li>}
      </ul>
    </Card>
  );
  return (
    <>
      {isWaiting && why}
      <div className="pair">
        <Progress job={job} told={told.map(({ text }) => text)} />
        {!isWaiting && why}
      </div>
      {error && !timeline ? <Problem error={error} /> : <TimelineCard job={job} timeline={timeline} />}
      {partitions && partitions.bytes.length > 1 && <PartitionCard partitions={partitions} />}
      <OtherFailures job={job} />
    </>
  );
}

/** A warning that is `told` as a reason is not repeated. */
function Progress({ job, told = [] }: { job: JobDetails; told?: string[] }) {
  const nowMs = useNow();
  const { maps, reduces, kind } = job;
  return (
    <Card title={<span className="verdict">{verdictOf(job, nowMs)}</span>}>
      {maps.tasks > 0 && <Phase name={kind === "command" ? "Tasks" : "Map"} colour="map" phase={maps} />}
      {reduces.tasks > 0 && <Phase name="Reduce" colour="reduce" phase={reduces} />}
      {job.warnings
        .filter((warning) => !told.includes(warning))
        .map((warning) => (
          <p key={warning} className="notice warn">
            <Prose text={warning} />
          </p>
        ))}
      <Facts
        items={{
          "Latest status": !isFinal(job.state) && job.taskStatus,
          [job.state === "SUCCEEDED" ? "Output" : "Output folder"]: job.output && (
            <span className="path">{job.output}</span>
          ),
        }}
      />
    </Card>
  );
}

function verdictOf(job: JobDetails, nowMs: number): string {
  const took = duration(elapsedOf(job, nowMs));
  if (job.state === "SUCCEEDED") return `Done in ${took}`;
  if (job.state === "FAILED") return `Failed after ${took}`;
  if (job.state === "KILLED") return `Killed${job.killedBy ? ` by ${job.killedBy}` : ""} after ${took}`;
  if (job.killedBy) return `Being killed by ${job.killedBy}`;
  if (stateOf(job) === "WAITING") return `Waiting for ${took}`;
  if (job.kind === "pipeline") return `Running for ${took}`;
  return [`${percent(fractionOf(job))} after ${took}`, timeLeft(job, nowMs)].filter(Boolean).join(", ");
}

function Phase({ name, colour, phase }: { name: string; colour: string; phase: PhaseStatus }) {
  const { tasks, finished, failed, running, waiting, bytes, fraction } = phase;
  const counts = Object.entries({ running, waiting, failed }).flatMap(([word, count]) =>
    count > 0 ? `${formatCount(count)} ${word}` : [],
  );
  // While a job runs, a task that was given up counts as progress.
  const done = running + waiting > 0 ? Math.max(fraction - failed / tasks, 0) : fraction;
  return (
    <div className="phase">
      <strong>{name}</strong>
      <Meter
        label={name}
        parts={[
          [colour, done],
          ["bad", failed / tasks],
        ]}
      />
      <span>{percent(done)}</span>
      <small>
        {[
          `${formatCount(finished - failed)} of ${plural(tasks, "task")} done`,
          ...counts,
          bytes > 0 && `${formatBytes(bytes)} of input`,
        ]
          .filter(Boolean)
          .join(" · ")}
      </small>
    </div>
  );
}
