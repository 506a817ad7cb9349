import { connectFromCli } from "../../connect.ts";
import { JOB_OPERAND, JSON_OPTION } from "../../options/common-options.ts";
import { printJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { escapeControls } from "../../../terminal/terminal.ts";

export const why = defineCommand({
  summary: "Says why a job waits or is slow.",
  details: "See [Scheduling](../concepts/scheduling.md).",
  operands: { job: JOB_OPERAND },
  options: { json: JSON_OPTION },

  async run({ job, json }, { terminal }) {
    const reasons = await connectFromCli(terminal).jobs.why(job);
    if (json) printJson(reasons);
    else process.stdout.write(reasons.map(({ text }) => `${escapeControls(text)}\n`).join(""));
  },
});
