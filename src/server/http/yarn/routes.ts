// The read-only routes of YARN's ResourceManager, for monitoring that was written for it.

import type { FastifyRequest } from "fastify";
import { z } from "zod";
import type { JobSummary } from "../../../protocol/api.ts";
import { refusal, type Failure } from "../../../model/errors.ts";
import { excerpt } from "../../../util/text.ts";
import * as yarn from "../../../protocol/yarn.ts";
import { callerOf, type Api } from "../api.ts";
import type { Parts } from "../../parts.ts";
import { label } from "../../../protocol/schemas/common.ts";
import { remoteException, toXml, wantsXml } from "./replies.ts";
import { YarnViews } from "./views.ts";

/** A comma list, or the parameter given several times. Case does not matter. */
const list = z
  .union([z.string(), z.array(z.string())])
  .default([])
  .transform((given) =>
    [given]
      .flat()
      .flatMap((text) => text.toUpperCase().split(","))
      .map((item) => item.trim())
      .filter(Boolean),
  );
const listOf = (names: readonly string[]) =>
  list.refine((items) => items.every((item) => names.includes(item)), `must be among ${names.join(", ")}`);
/** As in YARN, an empty parameter is not set. */
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => value || undefined, schema.optional());
const time = optional(z.coerce.number().int().min(0));

const applicationFilter = z.object({
  states: listOf(yarn.APPLICATION_STATES),
  state: listOf(yarn.APPLICATION_STATES),
  finalStatus: listOf(yarn.FINAL_STATUSES),
  user: optional(label(1000)),
  queue: optional(label(1000)),
  name: optional(label(1000)),
  limit: optional(z.coerce.number().int().min(1)),
  startedTimeBegin: time,
  startedTimeEnd: time,
  finishedTimeBegin: time,
  finishedTimeEnd: time,
  applicationTypes: list,
  applicationTags: list,
});

export async function resourceManagerRoutes(app: Api, parts: Parts): Promise<void> {
  await app.register(async (api: Api) => addRoutes(api, parts), { prefix: "/ws/v1/cluster" });
}

function addRoutes(api: Api, parts: Parts): void {
  const [{ views }, cluster] = [parts, new YarnViews(parts)];
  // The OpenAPI document describes Howdah's own API. Hadoop's manual describes this one.
  const route = <Schema extends object>(action: string, schema: Schema) => ({
    config: { action },
    schema: { ...schema, hide: true },
  });
  const ofOne = { params: z.object({ id: z.string() }) };

  api.addHook("onSend", async ({ headers }, reply, payload) => {
    const isXml = wantsXml(headers.accept);
    if (typeof payload !== "string" || (!isXml && reply.statusCode < 400)) return payload;
    const given = JSON.parse(payload) as { error?: Failure };
    const answer = given.error ? remoteException(reply.statusCode, given.error) : given;
    if (isXml) reply.type("application/xml; charset=utf-8");
    return isXml ? toXml(answer) : JSON.stringify(answer);
  });
  api.setNotFoundHandler(({ method, url }) => {
    const remedy =
      method === "GET"
        ? "There are info, metrics, apps and nodes."
        : "These routes only read. Use `yarn application -kill`, or /api/v1.";
    throw refusal("NOT_FOUND", `There is no route ${method} ${excerpt(url.split("?")[0]!)}.`, remedy);
  });

  async function jobOf(request: FastifyRequest, id: string): Promise<JobSummary> {
    const job = yarn.jobOfApplication(id);
    if (job) return views.summaryOf(await views.find(callerOf(request).user, "view", job));
    throw refusal(
      "BAD_REQUEST",
      `${excerpt(id)} is not an application's id.`,
      "One looks like application_1700000000000_0001.",
    );
  }

  for (const path of ["/", "/info"])
    api.get(path, route("cluster.show", {}), async () => ({ clusterInfo: cluster.info() }));

  api.get("/metrics", route("cluster.show", {}), async () => ({ clusterMetrics: await cluster.metrics() }));

  for (const path of ["/apps", "/apps/"]) {
    api.get(path, route("job.list", { querystring: applicationFilter }), async (request) => {
      const [{ user }, { query }] = [callerOf(request), request];
      // The Capacity and Fair Schedulers name queues from a root.
      const queue = parts.settings.current.queues.has(query.queue ?? "")
        ? query.queue
        : query.queue?.replace(/^root\./, "");
      const jobs = await yarn.findApplications((page) => views.list(user, { ...page, user: query.user, queue }), {
        states: [...query.states, ...query.state],
        matches: matcherFor(query),
        limit: Math.min(query.limit ?? Infinity, yarn.MAX_APPLICATIONS),
      });
      const app = [];
      for (const job of jobs) app.push(await cluster.application(user, job));
      return { apps: app.length > 0 ? { app } : {} };
    });
  }

  api.get("/apps/:id", route("job.show", ofOne), async (request) => ({
    app: await cluster.application(callerOf(request).user, await jobOf(request, request.params.id)),
  }));

  api.get("/apps/:id/state", route("job.show", ofOne), async (request) => ({
    state: yarn.applicationStateOf(await jobOf(request, request.params.id)),
  }));

  for (const path of ["/nodes", "/nodes/"]) {
    api.get(
      path,
      route("worker.list", { querystring: z.object({ states: listOf(yarn.NODE_STATES) }) }),
      async ({ query }) => {
        const node = cluster
          .nodes()
          .filter(({ state }) => query.states.length === 0 || query.states.includes(state));
        return { nodes: node.length > 0 ? { node } : {} };
      },
    );
  }

  api.get("/nodes/:id", route("worker.list", ofOne), async ({ params }) => {
    const node = cluster.nodes().find(({ id }) => id === params.id);
    if (node) return { node };
    throw refusal("NOT_FOUND", `There is no node ${excerpt(params.id)}.`, "/ws/v1/cluster/nodes lists them.");
  });
}

function matcherFor(query: z.output<typeof applicationFilter>): (job: JobSummary) => boolean {
  const among = (wanted: string[], value: string) => wanted.length === 0 || wanted.includes(value);
  const within = (event: "started" | "finished") => {
    const [begin = 0, end = Infinity] = [query[`${event}TimeBegin`], query[`${event}TimeEnd`]];
    if (begin > end) throw refusal("BAD_REQUEST", `${event}TimeEnd is before ${event}TimeBegin.`, "Swap them.");
    return (iso: string | null) => yarn.epochMsOf(iso) >= begin && yarn.epochMsOf(iso) <= end;
  };
  const [started, finished] = [within("started"), within("finished")];
  return (job) =>
    among(query.finalStatus, yarn.finalStatusOf(job)) &&
    among(query.applicationTypes, yarn.applicationTypeOf(job)) &&
    query.applicationTags.length === 0 &&
    (query.name ?? job.name) === job.name &&
    started(job.submittedAt) &&
    finished(job.finishedAt);
}
