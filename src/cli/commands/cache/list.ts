import { formatIsoAsLocalTime, printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { MAX_LISTED_CACHE_ENTRIES } from "../../../model/limits.ts";
import { formatBytes, formatCount } from "../../../util/text.ts";
import { CACHE_OPTIONS, withCaches } from "./shared.ts";

export const list = defineCommand({
  summary: "Lists the entries of each worker's cache.",
  details: `You see your own entries and the public ones, and an administrator sees all. At most ${formatCount(MAX_LISTED_CACHE_ENTRIES)} are listed for each worker.`,
  options: CACHE_OPTIONS,

  async run(values, { terminal }) {
    const entries = await withCaches(values, terminal, (caches) => caches.list({ worker: values.worker }));
    printTableOrJson(entries, values, {
      WORKER: ({ worker }) => worker,
      STATE: ({ state }) => state,
      HOLDERS: ({ holders }) => holders.length,
      SIZE: ({ bytes }) => formatBytes(bytes),
      FOR: ({ visibility, user }) => (visibility === "job" ? `a job of ${user}` : (user ?? "everyone")),
      USED: ({ lastUsedAt }) => formatIsoAsLocalTime(lastUsedAt),
      SOURCE: ({ source }) => source,
    });
  },
});
