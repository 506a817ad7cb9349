import type { Failure } from "../../../src/model/errors.ts";
import { isReplayable } from "../../../src/model/resubmission/rerun.ts";
import type { FailureGroup, JobDetails } from "../../../src/model/job-status.ts";
import { formatCount, formatPlural } from "../../../src/util/text.ts";
import { withQueryParams } from "../../data/router.ts";
import { useJobPermissions } from "../../data/job-queries.ts";
import { embeddedReport } from "../../data/embedded-report.ts";
import { Card, Link } from "../../components/primitives.tsx";
import { CopyableText, ProgramOutput, RichText } from "../../components/text.tsx";

const formatJobCommand = ({ trackingUrl }: JobDetails, verb: string, id: string) =>
  `howdah job ${verb}${trackingUrl ? "" : " --local"} ${id}`;

/** Shows why a job failed. For a pipeline, `step` is the step that failed, and its cause is shown instead. */
export function FailureCauseCard({ job, step }: { job: JobDetails; step: JobDetails | undefined }) {
  const permissions = useJobPermissions(job).data;
  const failedJob = step ?? job;
  const [cause] = failedJob.failures;
  if (!cause) return null;
  const stepName = job.steps.find((each) => each.job === step?.id)?.name;
  return (
    <Card
      title={
        step ? (
          <>
            Why the step <Link to={`/jobs/${step.id}`}>{stepName}</Link> failed
          </>
        ) : (
          "Why it failed"
        )
      }
      tone="bad"
      aside={<code className="muted">{cause.failure.code}</code>}
    >
      <p className="lead">
        <RichText text={cause.failure.message} />
      </p>
      <FailureGroupDetails job={failedJob} group={cause} />
      {failedJob.failedIndexes && (
        <p className="clamped">
          {formatCount(failedJob.maps.failed)} of {formatPlural(failedJob.maps.tasks, "task")} failed:{" "}
          <code>{failedJob.failedIndexes}</code>
        </p>
      )}
      {permissions?.rerunObstacle && (
        <div>
          <h3>Run the job again</h3>
          <p className="muted">Only the command can. {permissions.rerunObstacle}</p>
          <CopyableText text={formatJobCommand(job, "rerun", job.id)} what="the rerun command" />
        </div>
      )}
    </Card>
  );
}

export function OtherFailuresCard({ job }: { job: JobDetails }) {
  const groups = job.failures.slice(job.state === "FAILED" ? 1 : 0);
  if (groups.length === 0) return null;
  return (
    <Card title={job.state === "FAILED" ? "Other failures" : "Attempts that failed"}>
      <div>
        {groups.map((group, index) => (
          <details key={index}>
            <summary>
              <RichText text={group.failure.message} />{" "}
              <span className="muted">
                {formatPlural(group.attempts, "attempt")}
                {group.abandonedTasks > 0 && `, ${formatPlural(group.abandonedTasks, "task")} given up`}
              </span>
            </summary>
            <div className="stack">
              <FailureGroupDetails job={job} group={group} />
            </div>
          </details>
        ))}
      </div>
    </Card>
  );
}

function FailureGroupDetails({ job, group }: { job: JobDetails; group: FailureGroup }) {
  const { failure, where, attempt, attempts } = group;
  const sentences = [
    where && `In ${where}.`,
    attempts > 1 && `${formatPlural(attempts, "attempt")} failed this way.`,
    failure.remedy,
  ].filter(Boolean);
  return (
    <>
      {sentences.length > 0 && (
        <p>
          <RichText text={sentences.join(" ")} />
        </p>
      )}
      <StackAndStderr
        failure={failure}
        logsUrl={
          attempt && !embeddedReport
            ? withQueryParams(`/jobs/${job.id}`, { tab: "logs", attempt, stream: "stderr" })
            : null
        }
      />
      {attempt && isReplayable(job, group) && (
        <div>
          <h3>Run that task again on your machine</h3>
          <CopyableText text={formatJobCommand(job, "replay", attempt)} what="the replay command" />
        </div>
      )}
    </>
  );
}

/** Shows a failure's stack trace and the end of its stderr. `logsUrl` links to the whole log. */
export function StackAndStderr({
  failure: { stack, stderr },
  logsUrl,
}: {
  failure: Failure;
  logsUrl: string | null;
}) {
  return (
    <>
      {stack && (
        <div>
          <h3>Where it was thrown</h3>
          <ProgramOutput label="Stack" text={stack} />
        </div>
      )}
      {stderr && (
        <div>
          <h3>The end of its stderr {logsUrl && <Link to={logsUrl}>Whole log</Link>}</h3>
          <ProgramOutput label="The end of its stderr" text={stderr} />
        </div>
      )}
    </>
  );
}
