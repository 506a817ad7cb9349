// One life of a worker. It keeps to the real one's side of the link, and `work.js` stands in for its runners.

import { MapBoard } from "../../src/model/map-locations.ts";
import { Link } from "./link.js";
import { perform } from "./work.js";

const RECONNECT_MS = 700;

export class SimulatedWorker {
  isAlive = true;
  cutOffUntil = 0;
  /** How many times as long as usual its work takes. */
  slowness = 1;
  jobs = new Map();
  attempts = new Map();
  link = null;
  #world;
  #tracker = null;
  #isWelcome = false;
  #unacknowledged = new Map();

  constructor(world, name, shape) {
    Object.assign(this, { name, shape, session: world.random(2 ** 31) });
    this.#world = world;
    world.time.every(RECONNECT_MS, () => this.isAlive && this.#keepConnected());
  }

  get isReachable() {
    return this.isAlive && this.cutOffUntil <= this.#world.time.now;
  }

  get isIdle() {
    return this.jobs.size + this.attempts.size + this.#unacknowledged.size === 0;
  }

  /** A machine that loses its power does not hang up. */
  die({ hangsUp }) {
    this.isAlive = false;
    this.attempts.clear();
    if (hangsUp && this.link) this.link.isOpen = false;
  }

  welcome() {
    this.#isWelcome = true;
    for (const [attempt, news] of this.#unacknowledged) this.tell(attempt, news);
  }

  acknowledge(attempt) {
    this.#unacknowledged.delete(attempt);
  }

  obey(order) {
    if (!this.isAlive) return;
    if (order.kind === "open" && !this.jobs.has(order.job.id)) {
      this.jobs.set(order.job.id, { job: order.job, board: new MapBoard(), outputs: new Map() });
    } else if (order.kind === "maps") this.jobs.get(order.job)?.board.apply(order.update);
    else if (order.kind === "launch") this.#launch(order);
    else if (order.kind === "kill") this.#kill(order.attempt);
    else if (order.kind === "release") {
      this.jobs.delete(order.job);
      for (const [attempt, { job }] of this.attempts) if (job === order.job) this.#kill(attempt);
    }
  }

  tell(attempt, news) {
    const [{ link }, tracker, { random, isStormy }] = [this, this.#tracker, this.#world];
    if (!this.#isWelcome || !this.isAlive) return;
    const send = () => link.send("up", () => tracker.hear(this, link, attempt, structuredClone(news)));
    send();
    if (isStormy && random(20) === 0) this.#world.time.after(random(3000), () => this.isAlive && send());
  }

  #keepConnected() {
    const { tracker } = this.#world;
    if (this.link?.isOpen || !tracker || !this.isReachable) return;
    const link = new Link(this.#world, this);
    const holdings = {
      attempts: [...this.attempts.keys(), ...this.#unacknowledged.keys()],
      jobs: [...this.jobs.keys()],
    };
    [this.link, this.#tracker, this.#isWelcome] = [link, tracker, false];
    link.send("up", () => (this.isAlive ? tracker.join(this, link, holdings) : (link.isOpen = false)));
  }

  #launch(order) {
    const attempt = { ...order, isDying: false };
    this.attempts.set(order.attempt, attempt);
    this.#world.referee.checkLaunch(this, attempt);
    const steps = perform(this.#world, this, this.jobs.get(order.job), order);
    const goOn = () => {
      if (!this.attempts.has(order.attempt) || attempt.isDying) return;
      const { done, value } = steps.next();
      if (done) this.#end(order.attempt, value);
      else this.#world.time.after(value * this.slowness, goOn);
    };
    goOn();
  }

  #kill(id) {
    const attempt = this.attempts.get(id);
    if (!attempt || attempt.isDying) return;
    attempt.isDying = true;
    this.#world.time.after(this.#world.random(600), () => this.#end(id, { kind: "killed" }));
  }

  #end(attempt, outcome) {
    if (!this.attempts.delete(attempt)) return;
    this.#unacknowledged.set(attempt, { kind: "ended", outcome });
    this.tell(attempt, { kind: "ended", outcome });
  }
}
