import { connectFromCli } from "../../connect.ts";
import { attemptOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

export const fail = defineCommand({
  summary: "Stops an attempt, and counts it as a failure of its task.",
  operands: { attempt: attemptOperand("`howdah job attempts JOB` shows them.") },

  async run({ attempt }, { terminal }) {
    await connectFromCli(terminal).jobs.failAttempt(attempt);
    terminal.print(`${attempt} is being stopped.\n`);
  },
});
