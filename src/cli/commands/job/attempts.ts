import { JOB_OPERAND, JSON_OPTION } from "../../options/common-options.ts";
import { ATTEMPT_COLUMNS } from "../../output/job-format.ts";
import { printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { listStepsAndJob, LOCAL_OPTION, selectBackend } from "./shared.ts";

export const attempts = defineCommand({
  summary: "Lists a job's attempts in the order in which they started, with the worker and any failure of each.",
  details: "For a pipeline, it lists the attempts of each step in turn.",
  operands: { job: JOB_OPERAND },
  options: { local: LOCAL_OPTION, json: JSON_OPTION },

  async run(values, { terminal }) {
    const backend = await selectBackend(values, terminal);
    const lists = [];
    for (const part of await listStepsAndJob(backend, values.job))
      lists.push(await backend.attemptsOf(part).list());
    printTableOrJson(lists.flat(), values, ATTEMPT_COLUMNS);
  },
});
