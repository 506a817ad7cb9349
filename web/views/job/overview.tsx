// A job's first tab. It shows the cause of a failure first, then the progress, and then why the job is slow.

import { useMemo } from "react";
import {
  hasFailedDependency,
  isFinalState,
  type PhaseStatus,
  type JobDetails,
} from "../../../src/model/job-status.ts";
import { traitsOf } from "../../../src/model/job-kinds.ts";
import { formatBytes, formatCount, formatPlural } from "../../../src/util/text.ts";
import {
  formatElapsedMs,
  jobElapsedMs,
  jobProgressOf,
  formatDateTime,
  toSentenceCase,
  formatPercent,
  displayStateOf,
  formatTimeLeft,
} from "../../data/format.ts";
import { usePartitions, useDelayReasons, useSteps, useTimeline } from "../../data/job-queries.ts";
import { useNow } from "../../data/polling.ts";
import { Card, DescriptionList, ProgressBar } from "../../components/primitives.tsx";
import { ErrorNotice } from "../../components/placeholders.tsx";
import { RichText } from "../../components/text.tsx";
import { FailureCauseCard, OtherFailuresCard } from "./failures.tsx";
import { diagnoseSlowness } from "./slowness-findings.ts";
import { PartitionCard } from "./partitions.tsx";
import { PipelineGraph } from "./pipeline.tsx";
import { TimelineCard } from "./timeline.tsx";

export function OverviewTab({ job }: { job: JobDetails }) {
  const steps = useSteps(job);
  const failedStep = steps.find((step) => step?.state === "FAILED" && !hasFailedDependency(step));
  return (
    <>
      {(job.state === "FAILED" || failedStep) && <FailureCauseCard job={job} step={failedStep} />}
      {!traitsOf(job).hasOwnTasks ? (
        <>
          <ProgressCard job={job} />
          <PipelineGraph job={job} steps={steps} />
        </>
      ) : (
        <TaskOverview job={job} />
      )}
      <Card title="Details">
        <DescriptionList
          items={{
            Submitted: formatDateTime(Date.parse(job.submittedAt)),
            Started: job.startedAt && formatDateTime(Date.parse(job.startedAt)),
            Ended: job.finishedAt && formatDateTime(Date.parse(job.finishedAt)),
            "Submitted from": [job.submitHost, job.submitAddress].filter(Boolean).join(", "),
            Priority: toSentenceCase(job.priority),
            Key: job.key,
            "Scratch space": job.scratchBytes > 0 && formatBytes(job.scratchBytes),
            "Tracker restarts": job.restarts > 0 && job.restarts,
            "Rerun of": job.rerunOf && <RichText text={job.rerunOf} />,
            "Rerun as": job.rerunAs && <RichText text={job.rerunAs} />,
            "Step data": job.state !== "SUCCEEDED" && job.intermediate,
            "Runs after": traitsOf(job).hasOwnTasks && job.after.length > 0 && (
              <RichText text={job.after.join(", ")} />
            ),
          }}
        />
      </Card>
    </>
  );
}

function TaskOverview({ job }: { job: JobDetails }) {
  const { data: timeline, error } = useTimeline(job);
  const partitions = usePartitions(job).data;
  const reasons = (useDelayReasons(job).data ?? []).filter(
    ({ code }) => code !== "NONE" && !isFinalState(job.state),
  );
  const findings = useMemo(
    () => (timeline && !timeline.hasMore ? diagnoseSlowness(job, timeline, partitions) : []),
    [job, timeline, partitions],
  );
  // The page's own finding about skew replaces the tracker's, because only the former can name the hot key.
  const explanations = [
    ...reasons.filter(({ code }) => code !== "HOT_KEY" || !findings.some(({ isSkew }) => isSkew)),
    ...findings,
  ];
  const isWaiting = displayStateOf(job) === "WAITING";
  const slownessTitle = isFinalState(job.state) ? "What slowed it down" : "What holds it up";
  const explanationCard = (isWaiting || explanations.length > 0) && (
    <Card title={isWaiting ? "Why it waits" : slownessTitle} tone={isWaiting ? "warn" : undefined}>
      <ul className="reasons">
        {explanations.map(({ text }, index) => (
          <li key={index}>
            <RichText text={text} />
          </li>
        ))}
        {explanations.length === 0 && <li>It is about to start.</li>}
      </ul>
    </Card>
  );
  return (
    <>
      {isWaiting && explanationCard}
      <div className="pair">
        <ProgressCard job={job} explanations={explanations.map(({ text }) => text)} />
        {!isWaiting && explanationCard}
      </div>
      {error && !timeline ? <ErrorNotice error={error} /> : <TimelineCard job={job} timeline={timeline} />}
      {partitions && partitions.bytes.length > 1 && <PartitionCard partitions={partitions} />}
      <OtherFailuresCard job={job} />
    </>
  );
}

/** A warning that is already among `explanations` is not repeated. */
function ProgressCard({ job, explanations = [] }: { job: JobDetails; explanations?: string[] }) {
  const nowMs = useNow();
  const { maps, reduces } = job;
  const mapPhaseName = traitsOf(job).mapTaskNoun === "task" ? "Tasks" : "Map";
  return (
    <Card title={<span className="verdict">{formatStatusHeadline(job, nowMs)}</span>}>
      {maps.tasks > 0 && <PhaseProgress name={mapPhaseName} colour="map" phase={maps} />}
      {reduces.tasks > 0 && <PhaseProgress name="Reduce" colour="reduce" phase={reduces} />}
      {job.warnings
        .filter((warning) => !explanations.includes(warning))
        .map((warning) => (
          <p key={warning} className="notice warn">
            <RichText text={warning} />
          </p>
        ))}
      <DescriptionList
        items={{
          "Latest status": !isFinalState(job.state) && job.taskStatus,
          [job.state === "SUCCEEDED" ? "Output" : "Output folder"]: job.output && (
            <span className="path">{job.output}</span>
          ),
        }}
      />
    </Card>
  );
}

function formatStatusHeadline(job: JobDetails, nowMs: number): string {
  const took = formatElapsedMs(jobElapsedMs(job, nowMs));
  if (job.state === "SUCCEEDED") return `Done in ${took}`;
  if (job.state === "FAILED") return `Failed after ${took}`;
  if (job.state === "KILLED") return `Killed${job.killedBy ? ` by ${job.killedBy}` : ""} after ${took}`;
  if (job.killedBy) return `Being killed by ${job.killedBy}`;
  if (displayStateOf(job) === "WAITING") return `Waiting for ${took}`;
  if (!traitsOf(job).hasOwnTasks) return `Running for ${took}`;
  return [`${formatPercent(jobProgressOf(job))} after ${took}`, formatTimeLeft(job, nowMs)]
    .filter(Boolean)
    .join(", ");
}

function PhaseProgress({ name, colour, phase }: { name: string; colour: string; phase: PhaseStatus }) {
  const { tasks, finished, failed, running, waiting, bytes, fraction } = phase;
  const counts = Object.entries({ running, waiting, failed }).flatMap(([word, count]) =>
    count > 0 ? `${formatCount(count)} ${word}` : [],
  );
  // While a job runs, `fraction` includes its failed tasks, which the bar shows in their own colour.
  const done = running + waiting > 0 ? Math.max(fraction - failed / tasks, 0) : fraction;
  return (
    <div className="phase">
      <strong>{name}</strong>
      <ProgressBar
        label={name}
        parts={[
          [colour, done],
          ["bad", failed / tasks],
        ]}
      />
      <span>{formatPercent(done)}</span>
      <small>
        {[
          `${formatCount(finished - failed)} of ${formatPlural(tasks, "task")} done`,
          ...counts,
          bytes > 0 && `${formatBytes(bytes)} of input`,
        ]
          .filter(Boolean)
          .join(" · ")}
      </small>
    </div>
  );
}
