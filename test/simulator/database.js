import {
  attemptFromRow,
  toAttemptRow,
  persistedStateFromRow,
  toJobProgressRow,
} from "../../src/server/db/row-mapping.ts";

/** The state that outlives a tracker, in the same rows as its real database has. */
export class SimulatedDatabase {
  jobs = new Map();
  workers = new Map();

  add(job) {
    this.jobs.set(job.id, { job, row: null, attempts: [], events: 0 });
  }

  unfinished() {
    return [...this.jobs.values()].filter(({ row }) => (row?.finished_at ?? null) === null);
  }

  /** Returns the rows as a starting tracker reads them. */
  loadUnfinishedJobs() {
    return this.unfinished().map(({ job, row, attempts, events }) => ({
      job,
      persisted: row ? persistedStateFromRow(row, events) : undefined,
      attempts: attempts.map(attemptFromRow),
    }));
  }
}

/** One tracker's journal. Writes are grouped and take time, and a crash loses those under way. */
export class SimulatedJournal {
  isDead = false;
  #world;
  #group = null;
  #isWriting = false;

  constructor(world) {
    this.#world = world;
  }

  jobChanged(record) {
    this.#pending().jobs.add(record);
  }

  attemptChanged(attempt) {
    this.#pending().attempts.add(attempt);
  }

  attemptCompleted({ job }) {
    this.#pending().events.push(job);
  }

  workerChanged(row) {
    this.#pending().workers.push({ ...row });
  }

  whenDurable(action) {
    this.#pending().actions.push(action);
  }

  #pending() {
    if (!this.#group && !this.#isWriting) this.#world.time.after(0, () => this.#write());
    return (this.#group ??= { jobs: new Set(), attempts: new Set(), events: [], workers: [], actions: [] });
  }

  #write() {
    const { time, disk, random, checker } = this.#world;
    const { jobs, attempts, events, workers, actions } = this.#group;
    const jobRows = [...jobs].map((record) => [record.job.id, toJobProgressRow(record, 1)]);
    const attemptRows = [...attempts].map((attempt) => [attempt.job, toAttemptRow(attempt)]);
    this.#group = null;
    this.#isWriting = true;
    time.after(random(20) === 0 ? random(1500) : random(30), () => {
      if (this.isDead) return;
      for (const [id, row] of jobRows) disk.jobs.get(id).row = row;
      for (const [id, row] of attemptRows) disk.jobs.get(id).attempts[row.number] = row;
      for (const id of events) disk.jobs.get(id).events++;
      for (const row of workers) disk.workers.set(row.name, row);
      if (attemptRows.length > 0) checker.checkStored();
      for (const action of actions) action();
      this.#isWriting = false;
      if (this.#group) this.#write();
    });
  }
}
