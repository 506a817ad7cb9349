import { JOB_OPERAND } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { runAttached } from "../../run-attached.ts";
import { parseJobIdLists } from "../../../client/specs/common-options.ts";
import { buildRerunJobSpec } from "../../../client/specs/rerun.ts";
import type { JobId } from "../../../model/ids.ts";
import { listRunnableSpecs } from "../../../model/pipeline-steps.ts";
import type { JobSpec } from "../../../model/spec.ts";
import { RUN_OPTIONS } from "../../../terminal/run-options.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

export const rerun = defineCommand({
  summary: "Submits a new job for the work that a failed or killed job left undone.",
  description:
    "That work is an array's failed indexes, a pipeline's unfinished steps, or the whole of any other job. The new job uses the code and the files as they are now.",
  details: "See [Rerun a job](../guides/rerun-and-replay.md#rerun-a-job).",
  operands: { job: JOB_OPERAND },
  options: {
    key: RUN_OPTIONS.key,
    local: { ...RUN_OPTIONS.local, ...LOCAL_OPTION },
    scratch: RUN_OPTIONS.scratch,
    slots: RUN_OPTIONS.slots,
    detach: RUN_OPTIONS.detach,
    after: {
      ...RUN_OPTIONS.after,
      description: "Waits for this job to succeed, instead of the jobs that the original job depended on.",
    },
  },

  async run(values, { terminal }) {
    const { job, key, after } = values;
    const backend = await selectBackend(values, terminal);
    const options = { key, after: after === undefined ? undefined : parseJobIdLists([after]) };
    let spec = await buildRerunJobSpec(job, backend, options);
    // No tracker holds a local job back, so this process waits for the reruns that the job needs.
    while (!backend.supportsDependencies && after === undefined && listDependencies(spec).length > 0) {
      terminal.print(`Waiting for ${listDependencies(spec).join(", ")}.\n`);
      for (const dependency of listDependencies(spec)) await backend.wait(dependency);
      spec = await buildRerunJobSpec(job, backend, options);
    }
    return runAttached(spec, values, terminal);
  },
});

function listDependencies(spec: JobSpec): JobId[] {
  const ofSteps = listRunnableSpecs(spec).flatMap((part) => part.spec.after);
  return [...new Set([...spec.after, ...ofSteps])];
}
