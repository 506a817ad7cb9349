import { connectFromCli } from "../../connect.ts";
import { parseJobId } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { unsupportedError } from "../../../model/errors.ts";
import { isAttemptId, jobIdOfAttempt } from "../../../model/ids.ts";
import { findDefaultTracker } from "../../../run-job/choose-backend.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

const KILL_WAIT_MS = 10_000;

export const kill = defineCommand({
  summary: "Kills jobs or, on a cluster, single attempts.",
  description:
    "The task of a killed attempt runs again, even in a command job, and the kill does not count as a failure.",
  details:
    "If a killed job has begun its commit, the commit is undone. If the commit was complete, the job succeeds.",
  operands: {
    ids: { value: "ID", description: "The id of a job or of an attempt.", required: true, repeatable: true },
  },
  options: { local: LOCAL_OPTION },

  async run(values, { terminal }) {
    for (const id of values.ids) {
      if (isAttemptId(id)) {
        if (!findDefaultTracker(values))
          throw unsupportedError(
            "killing one attempt of a local job",
            `Kill the whole job: howdah job kill ${jobIdOfAttempt(id)}`,
          );
        await connectFromCli(terminal).jobs.killAttempt(id);
        terminal.print(`${id} is being killed.\n`);
      } else {
        const backend = await selectBackend(values, terminal);
        const state = await backend.kill(parseJobId(id), { waitMs: KILL_WAIT_MS });
        terminal.print(state === "PREP" || state === "RUNNING" ? `${id} is being killed.\n` : `${id} ${state}\n`);
      }
    }
  },
});
