import { defineCommand } from "../../parser/command.ts";
import { CACHE_OPTIONS, printReports, withCaches } from "./shared.ts";

export const prune = defineCommand({
  summary: "Removes the cache entries that no task is using.",
  options: CACHE_OPTIONS,

  async run(values, { terminal }) {
    const reports = await withCaches(values, terminal, (caches) => caches.prune({ worker: values.worker }));
    return printReports(reports, "removed", values);
  },
});
