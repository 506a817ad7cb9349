// One tracker from its start to its crash: the real core, with stand-ins for the registry's timers and the connections.

import { JobRecord } from "../../src/tracker/job-record.ts";
import { Tracker } from "../../src/tracker/tracker.ts";
import { SimulatedJournal } from "./database.js";

export const WORKER_TIMEOUT_MS = 12_000;
const COMMAND_TIMEOUT_MS = 40_000;
const TICK_MS = 500;
const CLUSTER_DEFAULTS = { publicPrefixes: [], withDefaultResources: (asked) => asked, isLocal: false };
const WORKER_LOST = { code: "WORKER_LOST", message: "lost", remedy: "" };

export class SimulatedTracker {
  records = new Map();
  #world;
  #journal;
  #members = new Map();

  constructor(world) {
    const { time, disk, policy } = world;
    const startedAt = time.now;
    this.#world = world;
    this.#journal = new SimulatedJournal(world);
    this.core = new Tracker(
      this.#journal,
      () => time.now - startedAt,
      () => time.now,
    );
    this.core.configure(policy);
    for (const row of disk.workers.values()) {
      this.#members.set(row.name, { row: { ...row }, link: null, heardAt: time.now });
      this.#updateWorker(row);
    }
    for (const { job, persisted, attempts } of disk.loadUnfinishedJobs()) this.add(job, persisted, attempts);
    time.every(TICK_MS, () => !this.#journal.isDead && this.#tick());
  }

  add(job, persisted, attempts) {
    this.records.set(job.id, new JobRecord(job, persisted));
    this.core.add(
      this.records.get(job.id),
      CLUSTER_DEFAULTS,
      ({ kind }) => kind === "ended" && this.records.delete(job.id),
      attempts,
    );
  }

  crash() {
    this.#journal.isDead = true;
    for (const { link } of this.#members.values()) if (link) link.isOpen = false;
  }

  join(worker, link, holdings) {
    if (this.#journal.isDead) return void (link.isOpen = false);
    const { name, shape, session } = worker;
    const earlier = this.#members.get(name);
    if (earlier && earlier.row.session !== session) this.#declareLost(earlier, WORKER_LOST);
    const row = { ...shape, name, url: name, session, isDraining: earlier?.row.isDraining ?? false, isLost: false };
    this.#members.set(name, { row, link, heardAt: this.#world.time.now });
    this.#journal.whenDurable(() => link.send("down", () => worker.welcome()));
    this.#journal.workerChanged(row);
    this.#updateWorker(row);
    this.core.connect(
      name,
      (command) => link.send("down", () => worker.handleCommand(structuredClone(command))),
      holdings,
    );
  }

  handleEvent(worker, link, attempt, event) {
    this.core.handleReport(worker.name, { attempt, event, freeScratchBytes: Infinity });
    if (event.kind === "ended")
      this.#journal.whenDurable(() => link.send("down", () => worker.acknowledge(attempt)));
  }

  setDraining(name, isDraining) {
    const row = this.#members.get(name)?.row;
    if (!row) return;
    row.isDraining = isDraining;
    this.#journal.workerChanged(row);
    if (!row.isLost) this.#updateWorker(row);
  }

  #tick() {
    const { now } = this.#world.time;
    for (const member of this.#members.values()) {
      const { row, link } = member;
      if (link?.carriesHeartbeats) member.heardAt = now;
      if (link && !link.isOpen) {
        member.link = null;
        this.core.disconnect(row.name);
      }
      if (!row.isLost && now - member.heardAt > WORKER_TIMEOUT_MS) this.#declareLost(member, null);
      else if (now - member.heardAt > COMMAND_TIMEOUT_MS) this.core.markWorkerLost(row.name, WORKER_LOST);
    }
    this.core.tick();
  }

  #declareLost(member, failure) {
    if (member.link) member.link.isOpen = false;
    member.link = null;
    member.row.isLost = true;
    this.#journal.workerChanged(member.row);
    this.#world.checker.noteLoss(member.row.name);
    this.core.markWorkerLost(member.row.name, failure);
  }

  #updateWorker({ name, host, rack, url, capacity, isLost, isDraining }) {
    const statusIfAlive = isDraining ? "draining" : "open";
    this.core.updateWorker({
      name,
      host,
      rack,
      url,
      capacity,
      status: isLost ? "lost" : statusIfAlive,
    });
  }
}
