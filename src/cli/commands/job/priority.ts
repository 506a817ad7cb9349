import { connectFromCli } from "../../connect.ts";
import { JOB_OPERAND } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { parsePriorityOption } from "../../../client/specs/common-options.ts";

export const priority = defineCommand({
  summary: "Changes a job's priority.",
  description: "The priority affects only the tasks that have not started.",
  operands: {
    job: JOB_OPERAND,
    level: {
      value: "LEVEL",
      description: "The new priority: `VERY_HIGH`, `HIGH`, `NORMAL`, `LOW` or `VERY_LOW`.",
      required: true,
      parse: (_label: string, text: string) => parsePriorityOption(text),
    },
  },

  async run({ job, level }, { terminal }) {
    await connectFromCli(terminal).jobs.setPriority(job, level);
  },
});
