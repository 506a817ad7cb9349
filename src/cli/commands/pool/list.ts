import { connectFromCli } from "../../connect.ts";
import { JSON_OPTION } from "../../options/common-options.ts";
import { formatIsoAsLocalTime, printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { escapeControls } from "../../../terminal/terminal.ts";

export const list = defineCommand({
  summary: "Lists the pools with their workers, and says why new workers are waiting or failing to start.",
  options: { json: JSON_OPTION },

  async run({ json }, { terminal }) {
    const pools = await connectFromCli(terminal).pools.list();
    printTableOrJson(
      pools,
      { json },
      {
        NAME: ({ name }) => name,
        KIND: ({ kind }) => kind,
        QUEUED: ({ workers }) => workers.queued,
        STARTING: ({ workers }) => workers.starting,
        ACTIVE: ({ workers }) => workers.active,
        LEAVING: ({ workers }) => workers.leaving,
        MIN: ({ minWorkers }) => minWorkers,
        MAX: ({ maxWorkers }) => maxWorkers,
        "NEXT TRY": ({ retryAt }) => formatIsoAsLocalTime(retryAt),
      },
    );
    if (json) return;
    for (const { name, waitingFor, problem } of pools) {
      if (waitingFor) process.stdout.write(`\n${name} waits: ${escapeControls(waitingFor)}\n`);
      if (problem) process.stdout.write(`\n${name} is failing: ${escapeControls(problem)}\n`);
    }
  },
});
