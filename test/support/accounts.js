import { chmodSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { startCluster, textOf } from "./cluster.js";
import { namespace } from "./namespaces.js";

export const ALICE = 42_001;
export const BOB = 42_002;
export const STAFF = 42_100;

/**
 * Starts a cluster whose worker runs as root. The users alice and bob are mapped to the host's accounts alice and
 * robert.
 */
export async function clusterWithAccounts(options) {
  const cluster = await startCluster({ ...options, workers: 0 });
  const { box } = cluster;
  chmodSync(box.root, 0o755);
  const accountFor = (name, id) => `${name}:x:${id}:${id}::${box.path(name)}:/bin/sh\n`;
  box.write({
    passwd: readFileSync("/etc/passwd", "utf8") + accountFor("alice", ALICE) + accountFor("robert", BOB),
    group: `${readFileSync("/etc/group", "utf8")}alice:x:${ALICE}:\nrobert:x:${BOB}:\nlab:x:${STAFF}:alice\n`,
  });
  const host = await namespace(box, "--mount");
  host.sh("mount --bind passwd /etc/passwd; mount --bind group /etc/group");
  await cluster.startWorker("ada", [], [...host.wrapper, `HOWDAH_TOKEN=${cluster.workerToken}`]);
  const alice = await cluster.addUser("alice", { osUser: "alice" });
  const bob = await cluster.addUser("bob", { osUser: "robert" });

  /** Runs a script that must succeed, and returns all that it wrote. */
  async function output(user, script, more) {
    const job = await cluster.run(
      cluster.script(script, { sandbox: true, environment: { PATH: "/usr/bin:/bin" }, ...more }),
      user,
    );
    expect(job.failures).toEqual([]);
    return textOf(user.jobs.logs(job.id));
  }
  return { cluster, box, host, alice, bob, output };
}
