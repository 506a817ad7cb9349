import { connectFromCli } from "../../connect.ts";
import { JOB_OPERAND, JSON_OPTION } from "../../options/common-options.ts";
import { ATTEMPT_COLUMNS } from "../../output/job-format.ts";
import { printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";

export const attempts = defineCommand({
  summary: "Lists a job's attempts in order of launch, with the worker and any failure of each.",
  operands: { job: JOB_OPERAND },
  options: { json: JSON_OPTION },

  async run(values, { terminal }) {
    printTableOrJson(await connectFromCli(terminal).jobs.attempts(values.job), values, ATTEMPT_COLUMNS);
  },
});
