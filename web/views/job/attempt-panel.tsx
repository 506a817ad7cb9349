import type { JobDetails } from "../../../src/protocol/api.ts";
import { isTask } from "../../../src/model/ids.ts";
import { withParams } from "../../data/address.ts";
import { durationOf, idOf, nameOf, nounOf, phasesOf, type Attempt } from "../../data/attempts.ts";
import { duration } from "../../data/format.ts";
import { useAttempt, useRights } from "../../data/job.ts";
import { report } from "../../data/report.ts";
import { callJson } from "../../data/session.ts";
import { Action } from "../../parts/action.tsx";
import { Badge, Facts, Link } from "../../parts/basics.tsx";
import { Copyable, Prose } from "../../parts/text.tsx";
import { Traces } from "./failures.tsx";

export function describePhases({ kind }: JobDetails, attempt: Attempt, nowMs: number): string {
  const words = {
    download: "downloading",
    wait: attempt.task === "reduce" ? "waiting for maps" : "waiting",
    shuffle: "shuffle",
    work: kind === "command" ? "running" : nounOf(kind, attempt.task),
  };
  const phases = phasesOf(attempt, nowMs).filter(([, ms]) => ms > 0);
  return phases.map(([phase, ms]) => `${words[phase]} ${duration(ms)}`).join(", ");
}

export function AttemptPanel({ job, attempt, nowMs }: { job: JobDetails; attempt: Attempt; nowMs: number }) {
  const id = idOf(job.id, attempt);
  const info = useAttempt(job.id, id).data;
  const mayKill = useRights(job).data?.mayModify && attempt.state === "RUNNING" && isTask(attempt.task);
  return (
    <div className="panel stack">
      <div className="row">
        <strong>{nameOf(job.kind, attempt)}</strong>
        <Badge state={attempt.state} />
        <span className="grow muted">
          <Copyable look="inline" text={id} what="the attempt’s id" />
        </span>
        {!report && (
          <Link className="button" to={withParams(`/jobs/${job.id}`, { tab: "logs", attempt: id })}>
            Its logs
          </Link>
        )}
        {mayKill && (
          <Action
            name="Kill attempt"
            isDrastic
            question="Kill this attempt?"
            act={() => callJson(`/attempts/${id}/kill`, { method: "POST" })}
          >
            Its task runs again, and loses none of its tries.
          </Action>
        )}
      </div>
      <Facts
        items={{
          Worker: attempt.worker,
          Started: `${duration(attempt.startMs - Date.parse(job.submittedAt))} into the job`,
          Took: duration(durationOf(attempt, nowMs)),
          Phases: describePhases(job, attempt, nowMs),
          Speculative: attempt.isSpeculative && "It raced a slow attempt",
          Obsolete: attempt.state === "OBSOLETE" && "It succeeded, and then its output was lost or outdated",
          Status: info?.status,
          Failure: info?.failure && <Prose text={info.failure.message} />,
        }}
      />
      {info?.failure && <Traces failure={info.failure} logs={null} />}
    </div>
  );
}
