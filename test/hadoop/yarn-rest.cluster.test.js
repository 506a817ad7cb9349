import { XMLParser, XMLValidator } from "fast-xml-parser";
import { expect, test } from "vitest";
import { gated, startCluster } from "../support/cluster.js";

test("the ResourceManager's routes show each user what they may see", async () => {
  const cluster = await startCluster({ slots: 1, workerArgs: ["--shared-account", "--memory", "1G"] });
  const ann = await cluster.addUser("ann");
  const get = (path, options) => cluster.http("GET", `/ws/v1/cluster${path}`, options);
  const namesIn = async (query, options) =>
    ((await get(`/apps?${query}`, options)).json.apps.app ?? []).map(({ name }) => name);

  const good = await cluster.run(cluster.script("true", { name: "good" }));
  await cluster.run(cluster.script("exit 3", { name: "<bad & worse>" }), ann);
  const running = await cluster.jobs.submit(
    await cluster.script(gated(cluster.box), { name: "running", memory: "256M" }),
  );
  await cluster.started();
  await cluster.jobs.submit(await cluster.script("true", { name: "waiting" }));
  const id = running.id.replace("job", "application");

  expect((await get("")).json).toEqual((await get("/info")).json);
  expect((await get("/info")).json.clusterInfo).toMatchObject({
    id: Number(id.split("_")[1]),
    state: "STARTED",
    haState: "ACTIVE",
  });
  expect((await get("/metrics")).json.clusterMetrics).toMatchObject({
    appsSubmitted: 4,
    appsCompleted: 2,
    appsRunning: 1,
    appsPending: 1,
    appsKilled: 0,
    allocatedMB: 256,
    availableMB: 768,
    totalMB: 1024,
    allocatedVirtualCores: 1,
    availableVirtualCores: 0,
    containersAllocated: 1,
    containersPending: 1,
    activeNodes: 1,
  });
  expect((await get(`/apps/${id}`)).json.app).toMatchObject({
    id,
    user: "admin",
    state: "RUNNING",
    finalStatus: "UNDEFINED",
    finishedTime: 0,
    allocatedMB: 256,
    runningContainers: 1,
    startedTime: Date.parse(running.submittedAt),
  });
  expect((await get(`/apps/${id}/state`)).json).toEqual({ state: "RUNNING" });
  const [node] = (await get("/nodes?states=running")).json.nodes.node;
  expect((await get(`/nodes/${node.id}`)).json.node).toMatchObject({
    rack: "/default-rack",
    numContainers: 1,
    usedMemoryMB: 256,
  });
  expect((await get("/nodes?states=LOST")).json).toEqual({ nodes: {} });

  expect(await namesIn("")).toEqual(["waiting", "running", "<bad & worse>", "good"]);
  expect(await namesIn("states=accepted,RUNNING&user=")).toEqual(["waiting", "running"]);
  expect(await namesIn("state=FINISHED&limit=1&deSelects=resourceRequests")).toEqual(["<bad & worse>"]);
  expect(await namesIn("finalStatus=SUCCEEDED&queue=root.default")).toEqual(["good"]);
  expect(await namesIn(`finishedTimeBegin=1&finishedTimeEnd=${Date.parse(good.finishedAt)}`)).toEqual(["good"]);
  expect(await namesIn("applicationTypes=SPARK")).toEqual([]);
  expect(await namesIn("", ann)).toEqual(["<bad & worse>"]);

  const { text } = await get("/apps?user=ann", { headers: { accept: "application/xml" } });
  expect(XMLValidator.validate(text)).toBe(true);
  expect(new XMLParser({ htmlEntities: true }).parse(text).apps.app).toMatchObject({
    name: "<bad & worse>",
    state: "FINISHED",
    finalStatus: "FAILED",
    progress: 100,
    diagnostics: expect.stringContaining("code 3"),
  });

  for (const [answer, status, exception] of [
    [get("/metrics", { token: null }), 401, "AuthorizationException"],
    [get("/nodes", { token: cluster.workerToken }), 403, "ForbiddenException"],
    [get(`/apps/${id}`, ann), 403, "ForbiddenException"],
    [get("/apps/application_1_0001"), 404, "NotFoundException"],
    [get("/apps/nonsense"), 400, "BadRequestException"],
    [get("/apps?states=BUSY"), 400, "BadRequestException"],
    [get("/apps?limit=0"), 400, "BadRequestException"],
    [
      cluster.http("PUT", `/ws/v1/cluster/apps/${id}/state`, { body: { state: "KILLED" } }),
      404,
      "NotFoundException",
    ],
  ])
    expect(await answer).toMatchObject({ status, json: { RemoteException: { exception } } });
  expect((await cluster.jobs.get(running.id)).state).toBe("RUNNING");
});
