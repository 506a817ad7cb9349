import { connectFromCli } from "../../connect.ts";
import { JSON_OPTION } from "../../options/common-options.ts";
import { printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";

export const list = defineCommand({
  summary: "Lists the queues, with their numbers of jobs and tasks.",
  options: { json: JSON_OPTION },

  async run(values, { terminal }) {
    const queues = await connectFromCli(terminal).queues.list();
    printTableOrJson(queues, values, {
      NAME: ({ name }) => name,
      STATE: ({ state }) => state,
      WEIGHT: ({ weight }) => weight,
      "JOBS WAITING": ({ waitingJobs }) => waitingJobs,
      "JOBS RUNNING": ({ runningJobs }) => runningJobs,
      "TASKS WAITING": ({ waitingTasks }) => waitingTasks,
      "TASKS RUNNING": ({ runningTasks }) => runningTasks,
      SUBMIT: ({ submit }) => submit.join(","),
      ADMINISTER: ({ administer }) => administer.join(","),
    });
  },
});
