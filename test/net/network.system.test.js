import { expect, test } from "vitest";
import { gated, logged, stop, TestCluster } from "../support/cluster.js";
import { namespace, network } from "../support/namespaces.js";
import { HOWDAH, sandbox } from "../support/sandbox.js";

/** A tracker, two workers and a user, each on a host of its own. */
async function fourHosts(trackerArgs = []) {
  const box = sandbox();
  const [trackerHost, adaHost, boHost, laptop] = await network(box, 4);
  const cluster = new TestCluster({ box, slots: 1, trackerArgs: ["--listen", "0.0.0.0:0", ...trackerArgs] });
  await cluster.startTracker(trackerHost.wrapper);
  await Promise.all([
    cluster.startWorker("ada", [], adaHost.wrapper),
    cluster.startWorker("bo", [], boHost.wrapper),
  ]);
  const start = (...args) => box.spawn([...laptop.wrapper, ...HOWDAH, ...args.flat()]);
  expect((await start("login", "tracker/admin.env").done).code).toBe(0);
  const json = async (...args) => JSON.parse((await start(...args, "--json").done).stdout);
  return { box, cluster, trackerHost, boHost, laptop, start, json };
}

test("across hosts every link has TLS, and a job outlives a killed tracker and a worker that is cut off for a while", async () => {
  const { box, cluster, trackerHost, boHost, start, json } = await fourHosts();
  expect(cluster.url).toMatch(/^https:\/\/10\.77\.0\.1:\d+$/);
  expect((await json("worker", "list")).map(({ url }) => url.replace(/:\d+$/, ""))).toEqual([
    "https://10.77.0.2",
    "https://10.77.0.3",
  ]);

  box.write({
    in: Array.from({ length: 300_000 }, (_, line) => `${(line * 7919) % 500}\t${line}\n`).join(""),
    "map.sh": gated(box, "cat"),
  });
  const job = [
    "streaming",
    "-input",
    "in",
    "-file",
    "map.sh",
    "-mapper",
    "sh map.sh",
    "-numReduceTasks",
    "4",
    "-D",
    "mapreduce.job.maps=6",
    "-D",
    "mapreduce.map.speculative=false", // A second attempt would be taken for a lost one.
  ];
  const client = start(job, "-output", "out");
  await cluster.started(2);
  boHost.unplug();
  await stop(cluster.tracker);
  await cluster.startTracker(trackerHost.wrapper);
  box.write({ go: "" });
  await cluster.started(6);
  boHost.plugIn();

  expect(await client.done).toMatchObject({ code: 0, stderr: expect.stringContaining("Launched map tasks=6\n") });
  await start(job, "-output", "local", "--local").done;
  expect(box.list("local").map((name) => box.read(`out/${name}`) === box.read(`local/${name}`))).toEqual(
    Array(5).fill(true),
  );
  expect(await json("job", "list")).toMatchObject([{ submitAddress: "10.77.0.4", restarts: 1 }]);
});

test("a worker whose address others cannot use is refused, and --insecure is needed to do without TLS", async () => {
  const { cluster, laptop, start } = await fourHosts(["--insecure"]);
  expect(cluster.url).toMatch(/^http:\/\/10\.77\.0\.1:/);
  await logged(cluster.tracker, "there is no TLS");
  expect((await start("exec", "echo", "hi").done).stdout).toBe("hi\n");
  const refusalOf = async (address) =>
    (await cluster.spawnWorker("cy", ["--advertise", address], laptop.wrapper).done).stderr;
  expect(await refusalOf("127.0.0.1")).toContain("which other machines cannot reach");
  expect(await refusalOf("10.77.0.99")).toContain("The tracker cannot reach the worker cy at http://10.77.0.99:");
});

test("where the tracker's name leads to loopback, a worker beside it goes by that name, and listening on it warns", async () => {
  const box = sandbox({ hosts: "127.0.0.1 localhost\n127.0.1.1 head\n" });
  const head = await namespace(box, "--net", "--mount");
  head.sh("ip link set lo up; mount --bind hosts /etc/hosts");
  const start = (...args) => box.spawn([...head.wrapper, ...HOWDAH, ...args]);

  const tracker = start("tracker", "start", "--dir", "tracker", "--listen", "0.0.0.0:8470", "--advertise", "head");
  await expect.poll(() => box.has("tracker/admin.env")).toBe(true);
  await logged(start("worker", "start", "--dir", "worker", "--join", "tracker/worker.env"), "joined");
  await start("login", "tracker/admin.env").done;
  expect((await start("worker", "list").done).stdout).toMatch(/ ACTIVE .* https:\/\/head:\d+/);
  expect(tracker.stderr).not.toContain("leads to loopback");

  await logged(start("tracker", "start", "--dir", "second", "--listen", "head:8480"), "head leads to loopback");
});
