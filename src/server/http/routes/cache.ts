import { z } from "zod";
import { MAX_LISTED_CACHE_ENTRIES } from "../../../model/limits.ts";
import { cacheEntry, cacheReport } from "../../../protocol/schemas/api.ts";
import { name } from "../../../protocol/schemas/common.ts";
import type { WorkerCaches } from "../../workers/caches.ts";
import { responseSchemas, callerOf, wholeNumber, type ApiApp } from "../route-helpers.ts";

const workerFilter = z.strictObject({ worker: name.optional() });

export function cacheRoutes(api: ApiApp, caches: WorkerCaches): void {
  api.get(
    "/cache",
    {
      config: { action: "cache.list" },
      schema: {
        summary: "The caller's and the public entries of each worker's cache, or for an administrator all",
        querystring: workerFilter.extend({
          limit: wholeNumber.min(1).max(MAX_LISTED_CACHE_ENTRIES).default(MAX_LISTED_CACHE_ENTRIES),
          partial: z.stringbool().default(false),
        }),
        response: responseSchemas(z.array(cacheEntry)),
      },
    },
    (request) => caches.list(callerOf(request).user, request.query),
  );

  for (const [operation, summary] of [
    ["check", "Compare each worker's record of its cache with its disk"],
    ["prune", "Remove the entries that no task holds"],
  ] as const) {
    api.post(
      `/cache/${operation}`,
      {
        config: { access: "administrator", action: `cache.${operation}` },
        schema: { summary, querystring: workerFilter, response: responseSchemas(z.array(cacheReport)) },
      },
      (request) => {
        request.socket.setTimeout(0); // A large cache takes a while.
        return caches.maintain(callerOf(request), operation, request.query.worker);
      },
    );
  }
}
