// Simulates other machines with Linux namespaces. Nothing here touches the real machine's network or mounts.

import { execFileSync } from "node:child_process";
import { expect } from "vitest";

/** Creates namespaces that last as long as the sandbox. `kinds` are unshare's options, such as `--net`. */
export async function namespace(box, ...kinds) {
  if (process.platform !== "linux" || process.getuid() !== 0)
    throw new Error("The system tests need root on Linux.");
  const holder = box.spawn(["unshare", ...kinds, "sh", "-c", "echo ready; exec sleep infinity"]);
  await expect.poll(() => holder.stdout + holder.stderr).toBe("ready\n");
  const { pid } = holder.child;
  const wrapper = ["nsenter", "--target", String(pid), ...kinds, "env", "--chdir", box.dir];
  return {
    pid,
    /** Words to put before a command that is to run in the namespaces. */
    wrapper,
    sh: (script) => execFileSync(wrapper[0], [...wrapper.slice(1), "sh", "-ec", script], { encoding: "utf8" }),
  };
}

/** Hosts on one switch, at 10.77.0.1 and up. */
export async function network(box, count) {
  const [lan, ...hosts] = await Promise.all(Array.from({ length: count + 1 }, () => namespace(box, "--net")));
  lan.sh("ip link add switch type bridge; ip link set switch up");
  return hosts.map((host, index) => {
    const port = `port${index}`;
    const address = `10.77.0.${index + 1}`;
    lan.sh(`ip link add ${port} type veth peer name eth0 netns ${host.pid}; ip link set ${port} master switch up`);
    host.sh(`ip link set lo up; ip address add ${address}/24 dev eth0; ip link set eth0 up`);
    return {
      ...host,
      address,
      unplug: () => lan.sh(`ip link set ${port} nomaster`),
      plugIn: () => lan.sh(`ip link set ${port} master switch`),
    };
  });
}
