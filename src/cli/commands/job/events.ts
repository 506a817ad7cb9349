import { JOB_OPERAND } from "../../options/common-options.ts";
import { integer } from "../../options/value-parsers.ts";
import { formatCompletionEvent } from "../../output/job-format.ts";
import { defineCommand } from "../../parser/command.ts";
import { readCompletionEvents } from "../../../client/backend/attempt-source.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

export const events = defineCommand({
  summary: "Lists the completion events of a job's maps and reduces, numbered from 0.",
  operands: { job: JOB_OPERAND },
  options: {
    from: { value: "N", description: "Starts at this event.", default: "0", parse: integer(0) },
    follow: { short: "f", description: "Goes on printing events until the job ends." },
    local: LOCAL_OPTION,
    json: { description: "Prints one JSON object on each line." },
  },

  async run({ job, from = 0, follow, local, json }, { terminal }) {
    const backend = await selectBackend({ local }, terminal);
    const { steps } = await backend.get(job);
    if (steps.length > 0)
      terminal.warn(
        `A pipeline has no events of its own. Its steps are ${steps.map((step) => step.job).join(", ")}.`,
      );
    for await (const event of readCompletionEvents(backend.attemptsOf(job), { from, follow })) {
      process.stdout.write(`${json ? JSON.stringify(event) : formatCompletionEvent(event)}\n`);
    }
  },
});
