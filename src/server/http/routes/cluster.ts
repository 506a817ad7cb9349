// Queues, workers, pools, settings and the audit log.

import { z } from "zod";
import type { Autoscaler } from "../../../autoscale/autoscaler.ts";
import { auditRecord, queueInfo, workerInfo } from "../../../protocol/schemas/api.ts";
import { storableText } from "../../../protocol/schemas/common.ts";
import { poolInfo } from "../../../protocol/schemas/pools.ts";
import { listAudit } from "../../db/audit-queries.ts";
import type { TrackerDatabase } from "../../db/tracker-database.ts";
import type { Queues } from "../../jobs/queues.ts";
import type { SettingsReloader } from "../../maintenance/settings-reloader.ts";
import type { WorkerRegistry } from "../../workers/registry.ts";
import { responseSchemas, callerOf, nameParams, emptyResponse, pageSize, type ApiApp } from "../route-helpers.ts";

interface ClusterRouteDependencies {
  database: TrackerDatabase;
  queues: Queues;
  workers: WorkerRegistry;
  autoscaler: Autoscaler;
  settingsReloader: SettingsReloader;
}

export function clusterRoutes(api: ApiApp, deps: ClusterRouteDependencies): void {
  const { database, queues, workers, autoscaler, settingsReloader } = deps;

  api.get(
    "/queues",
    {
      config: { action: "queue.list" },
      schema: { summary: "The queues", response: responseSchemas(z.array(queueInfo)) },
    },
    () => queues.list(),
  );

  for (const [verb, state, summary] of [
    ["stop", "STOPPED", "Have a queue refuse new jobs. Those in it run on"],
    ["start", "RUNNING", "Have a queue take new jobs again"],
  ] as const) {
    api.post(
      `/queues/:name/${verb}`,
      {
        config: { action: `queue.${verb}` },
        schema: { summary, params: nameParams, response: responseSchemas(emptyResponse) },
      },
      (request) => queues.setState(callerOf(request), request.params.name, state).then(() => ({})),
    );
  }

  api.get(
    "/workers",
    {
      config: { action: "worker.list" },
      schema: { summary: "The workers", response: responseSchemas(z.array(workerInfo)) },
    },
    () => workers.list(),
  );

  for (const [verb, summary] of [
    ["drain", "Give a worker no new work"],
    ["resume", "Give a drained worker work again"],
  ] as const) {
    api.post(
      `/workers/:name/${verb}`,
      {
        config: { access: "administrator", action: `worker.${verb}` },
        schema: { summary, params: nameParams, response: responseSchemas(workerInfo) },
      },
      (request) => workers.setDraining(callerOf(request), request.params.name, verb === "drain"),
    );
  }

  api.get(
    "/pools",
    {
      config: { action: "pool.list" },
      schema: { summary: "The pools", response: responseSchemas(z.array(poolInfo)) },
    },
    (request) => autoscaler.list(callerOf(request).user),
  );

  api.post(
    "/settings/reload",
    {
      config: { access: "administrator", action: "settings.reload" },
      schema: {
        summary: "Read the settings file again, or say what is wrong with it",
        response: responseSchemas(emptyResponse),
      },
    },
    (request) => settingsReloader.reload(callerOf(request)).then(() => ({})),
  );

  const text = storableText(1000);
  const filter = z.strictObject({
    user: text,
    action: text,
    target: text,
    result: text,
    since: z.iso.datetime({ offset: true }),
    before: z.coerce.number().int(),
  });
  api.get(
    "/audit",
    {
      config: { access: "administrator", action: "audit.list" },
      schema: {
        summary: "Audit records, newest first",
        querystring: filter.partial().extend({ limit: pageSize }),
        response: responseSchemas(z.array(auditRecord)),
      },
    },
    (request) => listAudit(database.db, request.query),
  );
}
