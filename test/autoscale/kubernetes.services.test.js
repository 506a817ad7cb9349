import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { logged, stop } from "../support/cluster.js";
import { startKubernetes } from "../support/kubernetes.js";
import { PROJECT, sandbox } from "../support/sandbox.js";
import {
  administrator,
  COUNTS,
  countsIn,
  soon,
  startedIn,
  TEXTS,
  until,
  wordCount,
  workers,
} from "../support/site.js";

const LONG = { timeout: 400_000 };
const CHART = join(PROJECT, "deploy/helm/howdah");
const TRACKERS = ["howdah-0", "howdah-1"];
const POSTGRES = "/usr/lib/postgresql";

const namesIn = async (kubernetes, path) => (await kubernetes.get(path)).items.map(({ metadata }) => metadata.name);

test.concurrent(
  "a pool shows why its Pods do not start, and Ctrl-C removes its Jobs",
  LONG,
  async ({ onTestFinished }) => {
    const box = sandbox({}, "work", onTestFinished);
    const kubernetes = await startKubernetes(box);
    const { node, kubectl } = kubernetes;
    const configure = (settings) => {
      const pools = { kubernetes: { image: "howdah", ...settings } };
      box.write({ "pools.yaml": stringify({ version: 1, queues: { default: {} }, pools }) });
    };
    configure({ pod: { nodeSelecter: { disk: "fast" } } });
    const options = ["--pool=kubernetes", "--max-workers=2", "--dir=tracker", "--config=pools.yaml"];
    const up = box.spawn([...node.wrapper, "howdah", "up", ...options]);
    await logged(up, "admin.env");
    const cluster = administrator(box, node, box.path("tracker/admin.env"));
    const id = await cluster.howdah("exec", "--detach", "--sandbox", "--", "true");
    const problem = async () => (await cluster.pool()).problem;
    await soon(problem).toMatch(/unknown field "spec.template.spec.nodeSelecter"/);

    configure({ image: "missing" });
    await soon(problem).toMatch(/ImagePullBackOff: Back-off pulling image "missing"/);
    configure({ command: ["sh", "-c", 'echo "$(echo no) $HOWDAH_TOKEN" >&2; exit 7'] });
    await soon(problem).toMatch(/ended with status 7\. Error: no hwd_… /);
    configure({ pod: { serviceAccountName: "absent" } });
    await soon(async () => (await cluster.pool()).waitingFor).toMatch(/serviceaccount "absent" not found/);
    // A worker that is still queued has the old settings, so it is replaced.
    configure({ pod: { nodeSelector: { disk: "fast" } } });
    await soon(() => cluster.howdah("job", "why", id)).toMatch(
      /1 worker waiting for a machine \(Unschedulable: 0\/1 nodes/,
    );

    configure({ cpus: 3, memory: "1G", gpus: 1, resources: { licences: 2 }, minWorkers: 2 });
    await soon(() => cluster.json(`/jobs/${id}`)).toMatchObject({ state: "SUCCEEDED" });
    await soon(cluster.pool).toMatchObject({ workers: workers({ active: 2 }), problem: null });
    const resources = { cpus: 3, memory: 2 ** 30, gpus: 1, licences: 2 };
    expect(await cluster.json("/workers")).toMatchObject([{ resources }, { resources }]);
    expect(await kubectl("get", "jobs", "--output=json")).not.toContain("hwd_");
    const large = await cluster.howdah("exec", "--detach", "--sandbox", "--cpus=4", "--", "true");
    expect(await cluster.howdah("job", "why", large)).toContain("cannot help: its workers have 3 CPUs");

    expect(await stop(up, "SIGINT")).toMatchObject({ code: 0 });
    // The Jobs of failed workers stay for a while, with their logs.
    const unfailed = "/api/v1/pods?fieldSelector=status.phase!=Failed";
    await soon(() => namesIn(kubernetes, unfailed)).toEqual([]);
  },
);

test.concurrent(
  "the chart's trackers run a job through an eviction and a change of leader",
  LONG,
  async ({ onTestFinished }) => {
    const box = sandbox(TEXTS, "work", onTestFinished);
    const kubernetes = await startKubernetes(box, TRACKERS);
    const { node, hosts, run, get } = kubernetes;
    const kubectl = (...words) => kubernetes.kubectl("--namespace=batch", ...words);
    const helm = (...words) => run("helm", "--namespace=batch", ...words);
    const jobs = () => namesIn(kubernetes, "/apis/batch/v1/namespaces/batch/jobs");
    const names = TRACKERS.map((pod) => `${hosts[pod].address} ${pod}.howdah-trackers.batch.svc\n`);
    box.write({ hosts: `127.0.0.1 localhost\n${names.join("")}` });

    await kubectl("create", "namespace", "batch");
    await kubectl("label", "namespace", "batch", "pod-security.kubernetes.io/enforce=restricted");
    box.write({ "db-url.txt": `${await startDatabase(box, node)}\n` });
    await kubectl("create", "secret", "generic", "howdah-db", "--from-file=url=db-url.txt");
    const values = ["--set", "image=howdah:0.1.0,database.secret=howdah-db,workers.maxWorkers=2,workers.cpus=1"];
    await helm("lint", "--strict", CHART, values);
    await helm("install", "howdah", CHART, values, "--wait");

    const behindService = async () => {
      const { subsets = [] } = await get("/api/v1/namespaces/batch/endpoints/howdah");
      return subsets.flatMap(({ addresses = [] }) => addresses.map(({ targetRef }) => targetRef.name));
    };
    const leader = await until(async () => (await behindService())[0]);
    const cluster = administrator(box, node, box.path(`pods/${leader}/var/lib/howdah/tracker/admin.env`));
    const job = cluster.start(wordCount(box, box.path("shared")));
    await soon(() => startedIn(box, "shared")).toBe(2);

    const [evicted] = await namesIn(kubernetes, "/api/v1/namespaces/batch/pods?labelSelector=howdah/pool=workers");
    box.write({
      "eviction.json": JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name: evicted } }),
    });
    await kubectl(
      "create",
      "--raw",
      `/api/v1/namespaces/batch/pods/${evicted}/eviction`,
      "--filename=eviction.json",
    );
    await soon(() => startedIn(box, "shared")).toBe(3);
    expect(await cluster.get("/metrics")).toContain('howdah_pool_failures_total{pool="workers"} 0');

    const before = await jobs();
    const keys = await get("/api/v1/namespaces/batch/secrets/howdah-keys");
    await helm(
      "upgrade",
      "howdah",
      CHART,
      values,
      "--set=workers.idleFor=2s,tracker.annotations.round=second",
      "--wait",
    );
    expect((await get("/api/v1/namespaces/batch/secrets/howdah-keys")).data).toEqual(keys.data);
    await soon(cluster.pool).toMatchObject({ workers: workers({ active: 2 }) });
    expect((await cluster.get("/metrics")).match(/^howdah_(pool_launches_total.*|tracker_epoch 1)$/gm)).toEqual([
      'howdah_pool_launches_total{pool="workers"} 0',
    ]);
    expect(await jobs()).toEqual(before);
    await soon(async () => {
      const answers = (await behindService()).map((pod) =>
        run("curl", "-sk", `https://${hosts[pod].address}:8470/readyz`),
      );
      return Promise.all(answers);
    }).toEqual(['{"status":"ok"}']);

    box.write({ go: "" });
    expect(await job.done).toMatchObject({ code: 0 });
    expect([countsIn(box, "shared"), startedIn(box, "shared")]).toEqual([COUNTS, 7]);
    await soon(cluster.pool).toMatchObject({ workers: workers() });

    const rights = await kubectl(
      "auth",
      "can-i",
      "--list",
      "--no-headers",
      "--as=system:serviceaccount:batch:howdah",
    );
    const granted = rights.split("\n").filter((line) => /^\w/.test(line) && !line.startsWith("selfsubject"));
    expect(granted.map((line) => line.replace(/ +/g, " ")).toSorted()).toEqual([
      "events [] [] [list]",
      "jobs.batch [] [] [create list delete]",
      "pods [] [] [list]",
      "pods [] [howdah-0] [patch]",
      "pods [] [howdah-1] [patch]",
      "secrets [] [howdah-worker] [patch]",
    ]);
  },
);

/** Listens on the node, where the trackers' hosts can connect. Returns the URL. */
async function startDatabase(box, node) {
  const bin = process.env.POSTGRES_BIN ?? join(POSTGRES, String(Math.max(...readdirSync(POSTGRES))), "bin");
  mkdirSync(box.path("postgres"));
  execFileSync("chown", ["postgres", box.path("postgres")]);
  const script = `${bin}/initdb -D postgres -A trust -E UTF8 --no-locale --no-sync
    echo 'host all all samenet trust' >> postgres/pg_hba.conf
    ${bin}/postgres -D postgres -h ${node.address} -k '' -F -c dynamic_shared_memory_type=mmap & wait`;
  const contained = ["unshare", "--ipc", "--pid", "--fork", "--kill-child"];
  const asOwner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=KILL"];
  await logged(box.spawn([...node.wrapper, ...contained, ...asOwner, "sh", "-ec", script]), "ready to accept");
  return `postgres://postgres@${node.address}/postgres`;
}
