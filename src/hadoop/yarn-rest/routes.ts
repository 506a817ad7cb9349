// The read-only routes of YARN's ResourceManager, for monitoring that was written for it.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { FastifyBaseLogger, FastifyInstance, FastifyRequest, RawServerDefault } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import { z } from "zod";
import { howdahError, type Failure } from "../../model/errors.ts";
import type { JobSummary } from "../../model/job-status.ts";
import type { UserInfo } from "../../protocol/api.ts";
import { storableText } from "../../protocol/schemas/common.ts";
import * as yarn from "../../protocol/yarn.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { YarnClusterSource } from "./cluster-source.ts";
import { YarnClusterView } from "./cluster-view.ts";
import { toRemoteException, toXml, wantsXml } from "./replies.ts";

export const RESOURCE_MANAGER_ROOT = "/ws/v1/cluster";

type FastifyScope = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/** A comma list, or the parameter given several times. Case does not matter. */
const commaList = z
  .union([z.string(), z.array(z.string())])
  .default([])
  .transform((given) =>
    [given]
      .flat()
      .flatMap((text) => text.toUpperCase().split(","))
      .map((item) => item.trim())
      .filter(Boolean),
  );
const commaListOf = (names: readonly string[]) =>
  commaList.refine((items) => items.every((item) => names.includes(item)), `must be among ${names.join(", ")}`);
/** As in YARN, an empty parameter is not set. */
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => value || undefined, schema.optional());
const time = optional(z.coerce.number().int().min(0));

const applicationFilter = z.object({
  states: commaListOf(yarn.APPLICATION_STATES),
  state: commaListOf(yarn.APPLICATION_STATES),
  finalStatus: commaListOf(yarn.FINAL_STATUSES),
  user: optional(storableText(1000)),
  queue: optional(storableText(1000)),
  name: optional(storableText(1000)),
  limit: optional(z.coerce.number().int().min(1)),
  startedTimeBegin: time,
  startedTimeEnd: time,
  finishedTimeBegin: time,
  finishedTimeEnd: time,
  applicationTypes: commaList,
  applicationTags: commaList,
});

/**
 * Adds the routes to a scope whose prefix is RESOURCE_MANAGER_ROOT. The tracker authenticates each request, audits a
 * refusal under the route's `config.action`, and turns a thrown error into JSON with an `error` field.
 */
export function resourceManagerRoutes(
  api: FastifyScope,
  source: YarnClusterSource,
  userOf: (request: FastifyRequest) => UserInfo,
): void {
  const cluster = new YarnClusterView(source);
  // The OpenAPI document describes Howdah's own API. Hadoop's manual describes this one.
  const route = <Schema extends object>(action: string, schema: Schema) => ({
    config: { action },
    schema: { ...schema, hide: true },
  });
  const idParams = { params: z.object({ id: z.string() }) };

  api.addHook("onSend", async ({ headers }, reply, payload) => {
    const isXml = wantsXml(headers.accept);
    if (typeof payload !== "string" || (!isXml && reply.statusCode < 400)) return payload;
    const given = JSON.parse(payload) as { error?: Failure };
    const response = given.error ? toRemoteException(reply.statusCode, given.error) : given;
    if (isXml) reply.type("application/xml; charset=utf-8");
    return isXml ? toXml(response) : JSON.stringify(response);
  });
  api.setNotFoundHandler(({ method, url }) => {
    const remedy =
      method === "GET"
        ? "There are info, metrics, apps and nodes."
        : "These routes only read. Use `yarn application -kill`, or /api/v1.";
    throw howdahError("NOT_FOUND", `There is no route ${method} ${quoteExcerpt(url.split("?")[0]!)}.`, remedy);
  });

  async function findJobOfApplication(request: FastifyRequest, id: string): Promise<JobSummary> {
    const job = yarn.applicationIdToJobId(id);
    if (job) return source.getJobSummary(userOf(request), job);
    throw howdahError(
      "BAD_REQUEST",
      `${quoteExcerpt(id)} is not an application's id.`,
      "One looks like application_1700000000000_0001.",
    );
  }

  for (const path of ["/", "/info"])
    api.get(path, route("cluster.show", {}), async () => ({ clusterInfo: cluster.info() }));

  api.get("/metrics", route("cluster.show", {}), async () => ({ clusterMetrics: await cluster.metrics() }));

  for (const path of ["/apps", "/apps/"]) {
    api.get(path, route("job.list", { querystring: applicationFilter }), async (request) => {
      const user = userOf(request);
      const { query } = request;
      // The Capacity and Fair Schedulers name queues from a root.
      const queue = source.hasQueue(query.queue ?? "") ? query.queue : query.queue?.replace(/^root\./, "");
      const jobs = await yarn.findApplications(
        (page) => source.listJobs(user, { ...page, user: query.user, queue }),
        {
          states: [...query.states, ...query.state],
          matches: createApplicationMatcher(query),
          limit: Math.min(query.limit ?? Infinity, yarn.MAX_APPLICATIONS),
        },
      );
      const app = [];
      for (const job of jobs) app.push(await cluster.application(user, job));
      return { apps: app.length > 0 ? { app } : {} };
    });
  }

  api.get("/apps/:id", route("job.show", idParams), async (request) => ({
    app: await cluster.application(userOf(request), await findJobOfApplication(request, request.params.id)),
  }));

  api.get("/apps/:id/state", route("job.show", idParams), async (request) => ({
    state: yarn.applicationStateOf(await findJobOfApplication(request, request.params.id)),
  }));

  for (const path of ["/nodes", "/nodes/"]) {
    api.get(
      path,
      route("worker.list", { querystring: z.object({ states: commaListOf(yarn.NODE_STATES) }) }),
      async ({ query }) => {
        const node = cluster
          .nodes()
          .filter(({ state }) => query.states.length === 0 || query.states.includes(state));
        return { nodes: node.length > 0 ? { node } : {} };
      },
    );
  }

  api.get("/nodes/:id", route("worker.list", idParams), async ({ params }) => {
    const node = cluster.nodes().find(({ id }) => id === params.id);
    if (node) return { node };
    throw howdahError(
      "NOT_FOUND",
      `There is no node ${quoteExcerpt(params.id)}.`,
      "/ws/v1/cluster/nodes lists them.",
    );
  });
}

function createApplicationMatcher(query: z.output<typeof applicationFilter>): (job: JobSummary) => boolean {
  const among = (wanted: string[], value: string) => wanted.length === 0 || wanted.includes(value);
  const within = (event: "started" | "finished") => {
    const begin = query[`${event}TimeBegin`] ?? 0;
    const end = query[`${event}TimeEnd`] ?? Infinity;
    if (begin > end) throw howdahError("BAD_REQUEST", `${event}TimeEnd is before ${event}TimeBegin.`, "Swap them.");
    return (iso: string | null) => yarn.isoToUnixMs(iso) >= begin && yarn.isoToUnixMs(iso) <= end;
  };
  const started = within("started");
  const finished = within("finished");
  return (job) =>
    among(query.finalStatus, yarn.finalStatusOf(job)) &&
    among(query.applicationTypes, yarn.applicationTypeOf(job)) &&
    query.applicationTags.length === 0 &&
    (query.name ?? job.name) === job.name &&
    started(job.submittedAt) &&
    finished(job.finishedAt);
}
