import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { JobDetails, JobSummary } from "../../../src/protocol/api.ts";
import { PRIORITIES } from "../../../src/model/spec.ts";
import { isFinal } from "../../../src/model/status.ts";
import { go } from "../../data/address.ts";
import { inWords } from "../../data/format.ts";
import { useRights } from "../../data/job.ts";
import { queryClient } from "../../data/query-client.ts";
import { callJson } from "../../data/session.ts";
import { Action } from "../../parts/action.tsx";
import { Problem } from "../../parts/states.tsx";

export function Actions({ job }: { job: JobDetails }) {
  const rights = useRights(job).data;
  // If an answer is lost and the button is pressed again, there is still only one new job.
  const [requestId] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const rerun = async () => {
    const { id } = await callJson<JobSummary>(`/jobs/${job.id}/rerun`, { method: "POST", params: { requestId } });
    go(`/jobs/${id}`);
  };
  return (
    <div className="buttons">
      {rights?.mayModify && !isFinal(job.state) && (
        <>
          {job.kind !== "pipeline" && <PriorityPicker job={job} />}
          <Action
            name="Kill"
            isDrastic
            question="Kill this job?"
            act={() => callJson(`/jobs/${job.id}/kill`, { method: "POST" })}
          >
            Its tasks are stopped, and output that it has not published is removed.
          </Action>
        </>
      )}
      {rights?.mayRerun && (
        <Action name="Rerun" question="Run this job again?" act={rerun}>
          A new job does what this one and its reruns left undone, with the code and files that it was submitted
          with. To run changed code, use <code>howdah job rerun</code>.
        </Action>
      )}
    </div>
  );
}

function PriorityPicker({ job }: { job: JobDetails }) {
  const { mutate, isPending, variables, error } = useMutation({
    mutationFn: (priority: string) => callJson(`/jobs/${job.id}/priority`, { method: "PUT", body: { priority } }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: [job.id], exact: true }),
    scope: { id: job.id },
  });
  return (
    <>
      {error && <Problem error={error} />}
      <select
        aria-label="Priority"
        value={isPending ? variables : job.priority}
        onChange={({ target }) => mutate(target.value)}
      >
        {PRIORITIES.map((priority) => (
          <option key={priority} value={priority}>
            {inWords(priority)} priority
          </option>
        ))}
      </select>
    </>
  );
}
