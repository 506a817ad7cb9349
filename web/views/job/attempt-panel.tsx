import type { JobDetails } from "../../../src/model/job-status.ts";
import { isMapOrReduce } from "../../../src/model/ids.ts";
import { traitsOf } from "../../../src/model/job-kinds.ts";
import { withQueryParams } from "../../data/router.ts";
import {
  attemptDurationMs,
  timelineAttemptId,
  formatAttemptName,
  attemptPhaseDurations,
  type TimelineAttempt,
} from "../../data/attempts.ts";
import { formatElapsedMs } from "../../data/format.ts";
import { useAttempt, useJobPermissions } from "../../data/job-queries.ts";
import { embeddedReport } from "../../data/embedded-report.ts";
import { callApiJson } from "../../data/session.ts";
import { ConfirmButton } from "../../components/confirm-button.tsx";
import { StateBadge, DescriptionList, Link } from "../../components/primitives.tsx";
import { CopyableText, RichText } from "../../components/text.tsx";
import { StackAndStderr } from "./failures.tsx";

export function describePhases(job: JobDetails, attempt: TimelineAttempt, nowMs: number): string {
  const phaseLabels = {
    download: "downloading",
    wait: attempt.task === "reduce" ? "waiting for maps" : "waiting",
    shuffle: "shuffle",
    work: traitsOf(job).hasMapReducePhases ? attempt.task : "running",
  };
  const phases = attemptPhaseDurations(attempt, nowMs).filter(([, ms]) => ms > 0);
  return phases.map(([phase, ms]) => `${phaseLabels[phase]} ${formatElapsedMs(ms)}`).join(", ");
}

export function AttemptPanel({
  job,
  attempt,
  nowMs,
}: {
  job: JobDetails;
  attempt: TimelineAttempt;
  nowMs: number;
}) {
  const id = timelineAttemptId(job.id, attempt);
  const info = useAttempt(job.id, id).data;
  const canKill =
    useJobPermissions(job).data?.mayModify && attempt.state === "RUNNING" && isMapOrReduce(attempt.task);
  return (
    <div className="panel stack">
      <div className="row">
        <strong>{formatAttemptName(job.kind, attempt)}</strong>
        <StateBadge state={attempt.state} />
        <span className="grow muted">
          <CopyableText variant="inline" text={id} what="the attempt’s id" />
        </span>
        {!embeddedReport && (
          <Link className="button" to={withQueryParams(`/jobs/${job.id}`, { tab: "logs", attempt: id })}>
            Its logs
          </Link>
        )}
        {canKill && (
          <ConfirmButton
            name="Kill attempt"
            isDestructive
            question="Kill this attempt?"
            onConfirm={() => callApiJson(`/attempts/${id}/kill`, { method: "POST" })}
          >
            Its task runs again, and loses none of its tries.
          </ConfirmButton>
        )}
      </div>
      <DescriptionList
        items={{
          Worker: attempt.worker,
          Started: `${formatElapsedMs(attempt.startMs - Date.parse(job.submittedAt))} into the job`,
          Took: formatElapsedMs(attemptDurationMs(attempt, nowMs)),
          Phases: describePhases(job, attempt, nowMs),
          Speculative: attempt.isSpeculative && "It raced a slow attempt",
          Obsolete: attempt.state === "OBSOLETE" && "It succeeded, and then its output was lost or outdated",
          Status: info?.status,
          Failure: info?.failure && <RichText text={info.failure.message} />,
        }}
      />
      {info?.failure && <StackAndStderr failure={info.failure} logsUrl={null} />}
    </div>
  );
}
