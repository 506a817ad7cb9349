import { JOB_OPERAND, JSON_OPTION } from "../../options/common-options.ts";
import { ATTEMPT_COLUMNS } from "../../output/job-format.ts";
import { printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

export const attempts = defineCommand({
  summary: "Lists a job's attempts in the order in which they started, with the worker and any failure of each.",
  operands: { job: JOB_OPERAND },
  options: { local: LOCAL_OPTION, json: JSON_OPTION },

  async run(values, { terminal }) {
    const backend = await selectBackend(values, terminal);
    printTableOrJson(await backend.attemptsOf(values.job).list(), values, ATTEMPT_COLUMNS);
  },
});
