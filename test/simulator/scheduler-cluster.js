// The scheduler alone, on a simulated cluster where nothing is lost. It is light enough for a million tasks.

import { formatJobId } from "../../src/model/ids.ts";
import { Scheduler } from "../../src/scheduler/scheduler.ts";
import { UNLIMITED_QUEUE_POLICY } from "../../src/scheduler/fair-share.ts";
import { SimulatedClock } from "./clock.js";

const TICK_MS = 500;
const LIFECYCLE_TASK_MS = 10;

/** `both` changes maps and reduces alike. */
export function jobRequirements({ both, map, reduce, ...job } = {}) {
  const task = {
    maxAttempts: 2,
    toleratedFailurePercent: 0,
    resources: { cpus: 1 },
    isSpeculative: false,
    maxRunning: Infinity,
    ...both,
  };
  const usual = { user: "ann", queue: "default", maps: null, reduces: 0, slowStart: 1, maxFailuresPerWorker: 3 };
  return {
    ...usual,
    hasLifecycleTasks: job.maps === undefined,
    finishAfterFailure: false,
    isPreemptible: true,
    files: [],
    tasks: { map: { ...task, ...map }, reduce: { ...task, ...reduce } },
    ...job,
  };
}

export function schedulerPolicy({ queues = {}, ...rest } = {}) {
  const policies = Object.entries(queues).map(([name, policy]) => [name, { ...UNLIMITED_QUEUE_POLICY, ...policy }]);
  return { queues: new Map(policies), localityDelayMs: 3000, setAside: { afterJobs: 4, forMs: 600_000 }, ...rest };
}

export class SimulatedSchedulerCluster {
  time = new SimulatedClock();
  scheduler = new Scheduler();
  placements = 0;
  /** The time spent in the scheduler, by the real clock. */
  schedulerMs = 0;
  #jobs = new Map();
  #killed = new WeakSet();
  #slowness = new Map();
  #serial = 0;

  constructor(policy) {
    this.handle({ kind: "configured", policy: schedulerPolicy(policy) });
    this.time.every(TICK_MS, () => this.handle({ kind: "tick" }));
  }

  /** Adds a worker whose tasks take `slowness` times as long as usual. */
  addWorker(name, { slowness = 1, rack = null, status = "open", ...capacity }) {
    if (slowness !== 1) this.#slowness.set(name, slowness);
    this.handle({ kind: "workerChanged", worker: { name, host: name, rack, capacity, status } });
  }

  /** `taskMs` and `fails` are asked about each attempt. With `reports`, attempts tell of their progress. */
  submit({ priority = "NORMAL", plan, taskMs = () => 1000, fails = () => false, reports = false, ...shape }) {
    const job = {
      id: formatJobId(1, ++this.#serial),
      plan,
      taskMs,
      fails,
      reports,
      state: null,
      running: 0,
      warnings: [],
    };
    Object.assign(job, {
      launched: { host: 0, rack: 0, elsewhere: 0, speculative: 0 },
      killed: 0,
      startedAt: null,
    });
    this.#jobs.set(job.id, job);
    this.handle({ kind: "jobSubmitted", job: job.id, requirements: jobRequirements(shape), priority });
    return job;
  }

  run(ms) {
    this.time.runUntil(() => false, ms);
  }

  /** Returns the time at which the last job ended, or Infinity. */
  finish(limitMs = 86_400_000) {
    return this.time.runUntil(() => this.#jobs.size === 0, limitMs) ? this.time.now : Infinity;
  }

  why(job) {
    return this.scheduler
      .explain(job.id)
      .map(({ code, text }) => `${code}: ${text}`)
      .join("\n");
  }

  handle(event) {
    const startedAt = performance.now();
    const effects = this.scheduler.handle(event, this.time.now);
    this.schedulerMs += performance.now() - startedAt;
    for (const effect of effects) {
      const job = this.#jobs.get(effect.job ?? effect.attempt.job);
      if (effect.kind === "warning") job.warnings.push(effect.text);
      else if (effect.kind === "jobEnded") {
        Object.assign(job, { state: effect.state, endedAt: this.time.now, plan: null });
        this.#jobs.delete(job.id);
      } else if (effect.state === "running") this.#start(job, effect.attempt);
      else if (effect.state === "killing") {
        this.#kill(job, effect.attempt);
      }
    }
  }

  #start(job, attempt) {
    const { time } = this;

    if (!isTask(attempt))
      return time.after(LIFECYCLE_TASK_MS, () =>
        this.#end(job, attempt, {
          kind: "succeeded",
          plan: typeof job.plan === "function" ? job.plan() : job.plan,
        }),
      );
    this.placements++;
    job.running++;
    job.startedAt ??= time.now;
    if (attempt.locality) job.launched[attempt.locality]++;
    if (attempt.isSpeculative) job.launched.speculative++;
    const startedAt = time.now;
    const ms = job.taskMs(attempt) * (this.#slowness.get(attempt.worker) ?? 1);
    time.after(ms, () =>
      this.#end(job, attempt, job.fails(attempt) ? { kind: "failed", retry: true } : { kind: "succeeded" }),
    );
    if (!job.reports) return;
    time.every(1000, () => {
      this.handle({ kind: "progressed", attempt, fraction: (time.now - startedAt) / ms });
      return time.now < startedAt + ms && !this.#killed.has(attempt);
    });
  }

  #kill(job, attempt) {
    job.killed++;
    this.#killed.add(attempt);
    this.time.after(LIFECYCLE_TASK_MS, () => this.#end(job, attempt, { kind: "killed" }));
  }

  #end(job, attempt, outcome) {
    if (job.killed > 0 && outcome.kind !== "killed" && this.#killed.has(attempt)) return;
    if (isTask(attempt)) job.running--;
    this.handle({ kind: "attemptEnded", attempt, outcome });
  }
}

const isTask = ({ kind }) => kind === "map" || kind === "reduce";
