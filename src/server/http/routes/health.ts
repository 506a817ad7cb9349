import { z } from "zod";
import { API_ROOT } from "../../../protocol/api.ts";
import type { Parts } from "../../parts.ts";
import { answers, type Api } from "../api.ts";

export function healthRoutes(api: Api, { store, disk, metrics }: Parts): void {
  const open = (summary: string) => ({
    config: { access: "anyone", action: "health" } as const,
    schema: { summary, security: [], response: answers(z.object({ status: z.literal("ok") })) },
  });

  api.get("/healthz", open("Whether the tracker is alive"), () => ({ status: "ok" as const }));

  api.get("/readyz", open("Whether the tracker can accept jobs"), () => {
    store.checkWritable();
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
