import { z } from "zod";
import { API_ROOT } from "../../../protocol/api.ts";
import type { TrackerDatabase } from "../../db/tracker-database.ts";
import type { DiskSpaceGuard } from "../../disk-space-guard.ts";
import type { TrackerMetrics } from "../../metrics/metrics.ts";
import { responseSchemas, type ApiApp } from "../route-helpers.ts";

interface HealthRouteDependencies {
  database: TrackerDatabase;
  disk: DiskSpaceGuard;
  metrics: TrackerMetrics;
}

export function healthRoutes(api: ApiApp, { database, disk, metrics }: HealthRouteDependencies): void {
  const publicRoute = (summary: string) => ({
    config: { access: "anyone", action: "health" } as const,
    schema: { summary, security: [], response: responseSchemas(z.object({ status: z.literal("ok") })) },
  });

  api.get("/healthz", publicRoute("Whether the tracker is alive"), () => ({ status: "ok" as const }));

  api.get("/readyz", publicRoute("Whether the tracker can accept jobs"), () => {
    database.checkWritable();
    disk.checkRoom();
    return { status: "ok" as const };
  });

  api.get(
    "/metrics",
    { config: { action: "metrics" }, schema: { summary: "Metrics, in Prometheus's text format" } },
    async (_request, reply) => reply.type(metrics.contentType).send(await metrics.scrape()),
  );

  api.get(`${API_ROOT}/openapi.json`, { config: { action: "openapi" }, schema: { summary: "This document" } }, () =>
    api.swagger(),
  );
}
