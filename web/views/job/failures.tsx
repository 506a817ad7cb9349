import type { JobDetails } from "../../../src/protocol/api.ts";
import type { Failure } from "../../../src/model/errors.ts";
import { isReplayable } from "../../../src/model/rerun.ts";
import type { FailureGroup } from "../../../src/model/status.ts";
import { formatCount, plural } from "../../../src/util/text.ts";
import { withParams } from "../../data/address.ts";
import { useRights } from "../../data/job.ts";
import { report } from "../../data/report.ts";
import { Card, Link } from "../../parts/basics.tsx";
import { Copyable, Output, Prose } from "../../parts/text.tsx";

const commandFor = ({ trackingUrl }: JobDetails, verb: string, id: string) =>
  `howdah job ${verb}${trackingUrl ? "" : " --local"} ${id}`;

/** A pipeline fails because a step did, so that step's cause is the one to tell. */
export function Cause({ job, step }: { job: JobDetails; step: JobDetails | undefined }) {
  const rights = useRights(job).data;
  const culprit = step ?? job;
  const [cause] = culprit.failures;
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
        <Prose text={cause.failure.message} />
      </p>
      <Group job={culprit} group={cause} />
      {culprit.failedIndexes && (
        <p className="clamped">
          {formatCount(culprit.maps.failed)} of {plural(culprit.maps.tasks, "task")} failed:{" "}
          <code>{culprit.failedIndexes}</code>
        </p>
      )}
      {rights?.rerunObstacle && (
        <div>
          <h3>Run the job again</h3>
          <p className="muted">Only the command can. {rights.rerunObstacle}</p>
          <Copyable text={commandFor(job, "rerun", job.id)} what="the rerun command" />
        </div>
      )}
    </Card>
  );
}

export function OtherFailures({ job }: { job: JobDetails }) {
  const groups = job.failures.slice(job.state === "FAILED" ? 1 : 0);
  if (groups.length === 0) return null;
  return (
    <Card title={job.state === "FAILED" ? "Other failures" : "Attempts that failed"}>
      <div>
        {groups.map((group, index) => (
          <details key={index}>
            <summary>
              <Prose text={group.failure.message} />{" "}
              <span className="muted">
                {plural(group.attempts, "attempt")}
                {group.abandonedTasks > 0 && `, ${plural(group.abandonedTasks, "task")} given up`}
              </span>
            </summary>
            <div className="stack">
              <Group job={job} group={group} />
            </div>
          </details>
        ))}
      </div>
    </Card>
  );
}

function Group({ job, group }: { job: JobDetails; group: FailureGroup }) {
  const { failure, where, attempt, attempts } = group;
  const sentences = [
    where && `In ${where}.`,
    attempts > 1 && `${plural(attempts, "attempt")} failed this way.`,
    failure.remedy,
  ].filter(Boolean);
  return (
    <>
      {sentences.length > 0 && (
        <p>
          <Prose text={sentences.join(" ")} />
        </p>
      )}
      <Traces
        failure={failure}
        logs={attempt && !report ? withParams(`/jobs/${job.id}`, { tab: "logs", attempt, stream: "stderr" }) : null}
      />
      {attempt && isReplayable(group) && (
        <div>
          <h3>Run that task again on your machine</h3>
          <Copyable text={commandFor(job, "replay", attempt)} what="the replay command" />
        </div>
      )}
    </>
  );
}

/** `logs` is where to read the rest. */
export function Traces({ failure: { stack, stderr }, logs }: { failure: Failure; logs: string | null }) {
  return (
    <>
      {stack && (
        <div>
          <h3>Where it was thrown</h3>
          <Output label="Stack" text={stack} />
        </div>
      )}
      {stderr && (
        <div>
          <h3>The end of its stderr {logs && <Link to={logs}>Whole log</Link>}</h3>
          <Output label="The end of its stderr" text={stderr} />
        </div>
      )}
    </>
  );
}
