import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { PRIORITIES } from "../../../src/model/spec.ts";
import { isFinalState, type JobDetails, type JobSummary } from "../../../src/model/job-status.ts";
import { traitsOf } from "../../../src/model/job-kinds.ts";
import { navigate } from "../../data/router.ts";
import { toSentenceCase } from "../../data/format.ts";
import { useJobPermissions } from "../../data/job-queries.ts";
import { queryClient } from "../../data/query-client.ts";
import { callApiJson } from "../../data/session.ts";
import { ConfirmButton } from "../../components/confirm-button.tsx";
import { ErrorNotice } from "../../components/placeholders.tsx";

export function JobActions({ job }: { job: JobDetails }) {
  const permissions = useJobPermissions(job).data;
  // The request's id makes the rerun idempotent, in case a response is lost and the button is pressed again.
  const [requestId] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const rerun = async () => {
    const { id } = await callApiJson<JobSummary>(`/jobs/${job.id}/rerun`, {
      method: "POST",
      params: { requestId },
    });
    navigate(`/jobs/${id}`);
  };
  return (
    <div className="buttons">
      {permissions?.mayModify && !isFinalState(job.state) && (
        <>
          {traitsOf(job).hasOwnTasks && <PriorityPicker job={job} />}
          <ConfirmButton
            name="Kill"
            isDestructive
            question="Kill this job?"
            onConfirm={() => callApiJson(`/jobs/${job.id}/kill`, { method: "POST" })}
          >
            Its tasks are stopped, and output that it has not published is removed.
          </ConfirmButton>
        </>
      )}
      {permissions?.mayRerun && (
        <ConfirmButton name="Rerun" question="Run this job again?" onConfirm={rerun}>
          A new job does what this one and its reruns left undone, with the code and files that it was submitted
          with. To run changed code, use <code>howdah job rerun</code>.
        </ConfirmButton>
      )}
    </div>
  );
}

function PriorityPicker({ job }: { job: JobDetails }) {
  const { mutate, isPending, variables, error } = useMutation({
    mutationFn: (priority: string) =>
      callApiJson(`/jobs/${job.id}/priority`, { method: "PUT", body: { priority } }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: [job.id], exact: true }),
    scope: { id: job.id },
  });
  return (
    <>
      {error && <ErrorNotice error={error} />}
      <select
        aria-label="Priority"
        value={isPending ? variables : job.priority}
        onChange={({ target }) => mutate(target.value)}
      >
        {PRIORITIES.map((priority) => (
          <option key={priority} value={priority}>
            {toSentenceCase(priority)} priority
          </option>
        ))}
      </select>
    </>
  );
}
