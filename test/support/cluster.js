// A real tracker and real workers on loopback, each a process of its own.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { commandJob, connect, streamingJob } from "howdah";
import { expect, vi } from "vitest";
import { stringify } from "yaml";
import { readEnvFile } from "../../src/system/env-file.ts";
import { HOWDAH, sandbox } from "./sandbox.js";

/** A script that says it has started, then waits until the test makes the file `go`. */
export const gated = (box, then = "true") =>
  `echo $$ >> "${box.dir}/started"; until test -e "${box.dir}/go"; do sleep 0.02; done; ${then}`;

/** Resolves to the error code with which a call is refused, and fails if the call succeeds. */
export const codeOf = (call) =>
  call.then(
    (answer) => expect.unreachable(`it was not refused: ${JSON.stringify(answer)}`),
    (error) => error.code ?? Promise.reject(error),
  );

export async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

export const textOf = async (chunks) => Buffer.concat((await all(chunks)).map(({ bytes }) => bytes)).toString();

/** Unlike `expect.poll`, this works in a hook too. */
const until = (isSo) => vi.waitUntil(isSo, { timeout: 30_000, interval: 5 });

/** Waits for a line of a service's log, and fails at once if the service ends instead. */
export async function logged(run, text) {
  const hasEnded = () => run.child.exitCode !== null || run.child.signalCode !== null;
  await until(() => run.stderr.includes(text) || hasEnded());
  expect(run.stderr).toContain(text);
}

export async function stop(run, signal = "SIGKILL") {
  run.child.kill(signal);
  return run.done;
}

export async function startCluster({ workers = 1, ...options } = {}) {
  const cluster = new TestCluster(options);
  await cluster.startTracker();
  await Promise.all(["ada", "bo", "cy"].slice(0, workers).map((name) => cluster.startWorker(name)));
  return cluster;
}

export class TestCluster {
  workers = {};

  constructor({ box = sandbox(), settings = {}, trackerArgs = [], workerArgs = [], slots = 2 } = {}) {
    Object.assign(this, { box, trackerArgs, workerArgs, slots });
    this.configure(settings);
  }

  configure(settings) {
    writeFileSync(this.box.path("settings.yaml"), stringify({ version: 1, queues: { default: {} }, ...settings }));
  }

  /** `wrapper` is a command under which to run the tracker. */
  spawnTracker(wrapper = []) {
    const args = ["--dir", "tracker", "--config", "settings.yaml", "--listen", "127.0.0.1:0", ...this.trackerArgs];
    return this.box.spawn([...wrapper, ...HOWDAH, "tracker", "start", ...args]);
  }

  async startTracker(wrapper) {
    this.tracker = this.spawnTracker(wrapper);
    await logged(this.tracker, '"ready"');
    await until(() => this.box.has("tracker/admin.env"));
    ({ url: this.url, token: this.token } = readEnvFile(this.box.path("tracker/admin.env")));
    this.workerToken = readEnvFile(this.box.path("tracker/worker.env")).token;
    this.admin = this.as(this.token);
    this.jobs = this.admin.jobs;
  }

  async restartTracker() {
    await stop(this.tracker);
    await this.startTracker();
  }

  spawnWorker(name, args = [], wrapper = []) {
    const options = ["--dir", name, "--name", name, "--slots", String(this.slots), "--join", "tracker/worker.env"];
    return this.box.spawn([...wrapper, ...HOWDAH, "worker", "start", ...options, ...this.workerArgs, ...args]);
  }

  async startWorker(name, args, wrapper) {
    this.workers[name] = this.spawnWorker(name, args, wrapper);
    await logged(this.workers[name], '"joined"');
  }

  /** A client, with the variables that make the command use the same token. */
  as(token) {
    return { ...connect({ url: this.url, token }), token, env: { HOWDAH_TRACKER: this.url, HOWDAH_TOKEN: token } };
  }

  async addUser(name, settings) {
    return this.as((await this.admin.users.add(name, settings)).token);
  }

  start(args, user = this.admin) {
    return this.box.spawn([...HOWDAH, ...args.flat()], user.env);
  }

  howdah(...args) {
    return this.start(args).done;
  }

  async json(...args) {
    const { code, stdout, stderr } = await this.howdah(...args, "--json");
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  }

  script(text, options) {
    return commandJob({
      command: ["sh", "-c", text],
      directory: this.box.dir,
      environment: { PATH: process.env.PATH },
      ...options,
    });
  }

  streaming(...args) {
    return streamingJob(args.flat(), { directory: this.box.dir });
  }

  /** Runs a job to its end. */
  async run(spec, { jobs } = this.admin, options = {}) {
    return jobs.wait((await jobs.submit(await spec, options)).id);
  }

  /** Waits until this many `gated` scripts have started, and returns their pids. */
  async started(count = 1) {
    const pids = () => (this.box.has("started") ? this.box.read("started").trim().split("\n").map(Number) : []);
    await expect.poll(() => pids().length).toBeGreaterThanOrEqual(count);
    return pids();
  }

  async workerStates() {
    return Object.fromEntries((await this.admin.workers.list()).map(({ name, state }) => [name, state]));
  }

  /** A request as any other program would make it, for a tracker without TLS. */
  async http(method, path, { token = this.token, headers = {}, body, url = this.url } = {}) {
    const isJson = body !== undefined && typeof body !== "string" && !Buffer.isBuffer(body);
    const sent = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(isJson && { "content-type": "application/json" }),
      ...headers,
    };
    const outgoing = request(url + path, { method, headers: sent, agent: false });
    const [response] = await once(outgoing.end(isJson ? JSON.stringify(body) : body), "response");
    outgoing.on("error", () => {}); // A refusal may come before the whole body has been sent.
    const text = Buffer.concat(await all(response)).toString();
    const json = response.headers["content-type"]?.includes("json") ? JSON.parse(text) : undefined;
    return { status: response.statusCode, headers: response.headers, text, json, code: json?.error?.code };
  }

  /** Howdah's own metrics, as `{ 'name{labels}': value }` without the prefix. */
  async metrics() {
    const { text } = await this.http("GET", "/metrics");
    return Object.fromEntries(
      [...text.matchAll(/^howdah_(.*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]),
    );
  }

  /** The gauges of jobs and tasks that are not 0. */
  async load() {
    const gauges = Object.entries(await this.metrics()).filter(([name]) =>
      /^(queue_)?(jobs_(preparing|running)|tasks_)/.test(name),
    );
    return Object.fromEntries(gauges.filter(([, value]) => value !== 0));
  }
}
