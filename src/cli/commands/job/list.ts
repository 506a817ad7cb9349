import { DEFAULT_LIST_LIMIT, JSON_OPTION, LIMIT_OPTION } from "../../options/common-options.ts";
import { JOB_COLUMNS } from "../../output/job-format.ts";
import { printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { JOB_STATES } from "../../../model/job-status.ts";
import { badValueError } from "../../../terminal/option-values.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

export const list = defineCommand({
  summary: "Lists the jobs that you may see, newest first.",
  options: {
    user: { value: "NAME", description: "Lists only this user's jobs." },
    queue: { value: "NAME", description: "Lists only this queue's jobs." },
    state: {
      value: "STATE",
      description: `Lists only the jobs in this state: ${JOB_STATES.map((state) => `\`${state}\``).join(", ")}.`,
      parse: parseState,
    },
    key: { value: "KEY", description: "Lists only the job that has this idempotency key." },
    limit: LIMIT_OPTION,
    local: LOCAL_OPTION,
    json: JSON_OPTION,
  },

  async run({ json, local, ...filter }, { terminal }) {
    const backend = await selectBackend({ local }, terminal);
    const jobs = await backend.list({ limit: DEFAULT_LIST_LIMIT, ...filter });
    printTableOrJson(jobs, { json }, JOB_COLUMNS);
  },
});

function parseState(option: string, text: string): (typeof JOB_STATES)[number] {
  const name = text.toUpperCase();
  const state = JOB_STATES.find((each) => each === name);
  if (state) return state;
  throw badValueError(option, name, `one of ${JOB_STATES.join(", ")}`);
}
