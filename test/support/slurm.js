// A real Slurm in namespaces of its own: a login node with the controller, and a compute node of 8 CPUs and 2 fake
// GPUs.

import { chownSync, mkdirSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { administrator, ALICE, machines, output, soon, until } from "./site.js";

export async function startSlurm(box) {
  const [login, node] = await machines(box, 2);
  for (const folder of ["slurm/state", "slurm/spool", "home", "disk"])
    mkdirSync(box.path(folder), { recursive: true });
  for (const folder of [box.path("home"), box.path("disk"), box.temp]) chownSync(folder, ALICE, ALICE);
  const at = (name) => box.path(`slurm/${name}`);
  for (const gpu of ["gpu0", "gpu1"]) symlinkSync("/dev/null", at(gpu));
  const host = hostname().split(".")[0];
  box.write({
    hosts: `127.0.0.1 localhost\n${login.address} ${hostname()} ${host}\n${node.address} node\n`,
    "slurm/gres.conf": `Name=gpu File=${at("gpu[0-1]")}\n`,
    "slurm/slurm.conf": `ClusterName=test
SlurmctldHost=${host}(${login.address})
SlurmUser=root
AuthInfo=socket=${at("munge.sock")}
StateSaveLocation=${at("state")}
SlurmdSpoolDir=${at("spool")}
SlurmctldPidFile=${at("controller.pid")}
SlurmdPidFile=${at("node.pid")}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu
NodeName=node NodeAddr=${node.address} CPUs=8 RealMemory=8000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
`,
  });
  box.env.SLURM_CONF = at("slurm.conf");
  const root = (...words) => output(box, [...login.wrapper, ...words]);
  await root("mungekey", "--create", "--keyfile", at("munge.key"));
  const files = {
    "key-file": "munge.key",
    socket: "munge.sock",
    "pid-file": "munge.pid",
    "seed-file": "munge.seed",
  };
  box.spawn([
    ...login.wrapper,
    "munged",
    "-F",
    ...Object.entries(files).map(([name, file]) => `--${name}=${at(file)}`),
  ]);
  await until(() => box.has("slurm/munge.sock"));
  box.spawn([...login.wrapper, "slurmctld", "-D"]);
  // Jobs leave the daemon's process tree, so they are kept in a namespace that ends with the test.
  const contained = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"];
  box.spawn([...node.wrapper, ...contained, "bash", "-c", "slurmd -D -N node & wait"]);
  await soon(() => root("sinfo", "-h", "-p", "main", "-o", "%T")).toBe("idle");

  const asAlice = ["setpriv", `--reuid=${ALICE}`, `--regid=${ALICE}`, "--clear-groups"];
  const atHome = ["env", "--chdir=home", ...["CONFIG", "STATE", "CACHE"].map((kind) => `--unset=XDG_${kind}_HOME`)];
  const alice = { wrapper: [...login.wrapper, ...asAlice, ...atHome, `HOME=${box.path("home")}`] };
  return {
    root,
    alice,
    /** A line for each job that is not over. */
    queue: async (format = "%i") =>
      (await root("squeue", "-h", "-o", format)).split("\n").filter(Boolean).toSorted(),

    /** Alice runs `howdah up`. */
    async up(words, env) {
      const run = box.spawn([...alice.wrapper, "howdah", "up", ...words], env);
      await until(() => run.stderr.includes("admin.env") || run.child.exitCode !== null);
      if (run.child.exitCode !== null) throw new Error(run.stderr);
      return { run, ...administrator(box, alice, /howdah login (\S+)/.exec(run.stderr)[1]) };
    },
  };
}
