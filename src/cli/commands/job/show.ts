import { JOB_OPERAND, JSON_OPTION } from "../../options/common-options.ts";
import { formatJobDetails } from "../../output/job-format.ts";
import { printJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

export const show = defineCommand({
  summary: "Prints a job's state, times, progress, counters and failures.",
  operands: { job: JOB_OPERAND },
  options: { local: LOCAL_OPTION, json: JSON_OPTION },

  async run(values, { terminal }) {
    const backend = await selectBackend(values, terminal);
    const details = await backend.get(values.job);
    if (values.json) printJson(details);
    else process.stdout.write(formatJobDetails(details));
  },
});
