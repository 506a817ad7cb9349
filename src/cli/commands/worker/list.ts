import { COMMAND_RETRY_TIMEOUT_MS, connectFromCli, requireTracker } from "../../connect.ts";
import { JSON_OPTION } from "../../options/common-options.ts";
import { printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { fetchWorkerUsage } from "../../../client/cluster/worker-usage.ts";
import type { Resources } from "../../../model/spec.ts";
import { formatSize } from "../../../util/units.ts";

export const list = defineCommand({
  summary: "Lists the workers, with the slots and GPUs that are in use.",
  options: { json: JSON_OPTION },

  async run({ json }, { terminal }) {
    const workers = await connectFromCli(terminal).workers.list();
    const usedByWorker = json
      ? null
      : await fetchWorkerUsage(requireTracker(), { patienceMs: COMMAND_RETRY_TIMEOUT_MS });
    printTableOrJson(
      workers,
      { json },
      {
        NAME: ({ name }) => name,
        STATE: ({ state }) => state,
        TASKS: ({ runningTasks, slots }) => `${runningTasks}/${slots}`,
        MEMORY: ({ memoryBytes }) => formatSize(memoryBytes),
        OTHER: ({ resources }) => formatOtherResources(resources),
        RACK: ({ rack }) => rack,
        ADDRESS: ({ url }) => url,
        TROUBLE: ({ trouble }) => trouble,
        USED: ({ name }) => formatOtherResources(usedByWorker?.get(name) ?? {}),
      },
    );
  },
});

/** CPUs and memory are left out, because they have columns of their own. */
function formatOtherResources({ cpus: _cpus, memory: _memory, ...others }: Resources): string {
  return Object.entries(others)
    .map(([name, amount]) => `${name}=${amount}`)
    .join(",");
}
