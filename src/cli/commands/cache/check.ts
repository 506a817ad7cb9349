import { defineCommand } from "../../parser/command.ts";
import { CACHE_OPTIONS, printReports, withCaches } from "./shared.ts";

export const check = defineCommand({
  summary: "Compares each worker's record of its cache with its disk.",
  description: "It changes nothing. The exit code is 0 only if every record matches.",
  options: CACHE_OPTIONS,

  async run(values, { terminal }) {
    const reports = await withCaches(values, terminal, (caches) => caches.check({ worker: values.worker }));
    return printReports(reports, "checked", values);
  },
});
