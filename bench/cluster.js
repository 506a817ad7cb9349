// A real tracker and workers on loopback, with TLS and fsync on, as on a network.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseEnv } from "node:util";
import { connect } from "howdah";
import { ENVIRONMENT, howdah } from "./measure.js";

/** Only the limits on one user are raised, since one user stands in for many. */
const SETTINGS = `version: 1
queues: { default: { waitingJobs: 1000000 } }
limits: { waitingJobsPerUser: 1000000, requestsPerSecond: 1000000, specsPerUser: 1G }
`;

export class BenchCluster {
  #folder;
  #services = [];

  constructor(folder) {
    this.#folder = folder;
    writeFileSync(join(folder, "settings.yaml"), SETTINGS);
  }

  async startTracker() {
    const envFile = join(this.#folder, "tracker/admin.env");
    this.tracker = await this.#start(
      '"ready"',
      "tracker",
      "start",
      "--dir",
      "tracker",
      "--config",
      "settings.yaml",
      "--listen",
      "127.0.0.1:0",
      "--tls",
    );
    while (!existsSync(envFile)) await sleep(1);
    this.env = parseEnv(readFileSync(envFile, "utf8"));
    this.client = this.connect();
    await this.client.users.me();
  }

  startWorker(name, ...args) {
    return this.#start(
      '"joined"',
      "worker",
      "start",
      "--dir",
      name,
      "--name",
      name,
      "--join",
      "tracker/worker.env",
      ...args,
    );
  }

  connect(token = this.env.HOWDAH_TOKEN) {
    return connect({ url: this.env.HOWDAH_TRACKER, token });
  }

  async stop(signal = "SIGTERM") {
    for (const child of this.#services.splice(0).toReversed()) if (child.kill(signal)) await once(child, "exit");
  }

  /** Starts a service, and waits until its log has the text `readiness`. */
  async #start(readiness, ...words) {
    const [program, ...args] = howdah(...words);
    const child = spawn(program, args, {
      cwd: this.#folder,
      env: ENVIRONMENT,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#services.push(child);
    let log = "";
    await new Promise((resolve, reject) => {
      child.on("exit", () => reject(new Error(`${words[0]} ended:\n${log}`)));
      child.stderr.on("data", (text) => {
        log = log.slice(-4000) + String(text);
        if (log.includes(readiness)) resolve();
      });
    });
    return child;
  }
}

export async function withCluster(folder, work) {
  const cluster = new BenchCluster(folder);
  try {
    await cluster.startTracker();
    return await work(cluster);
  } finally {
    await cluster.stop();
  }
}
