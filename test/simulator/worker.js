// One worker from its start to its crash. It follows the real link protocol, and `runner.js` simulates its runners.

import { MapOutputRegistry } from "../../src/model/attempts/map-output-registry.ts";
import { Link } from "./link.js";
import { simulateAttempt } from "./runner.js";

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
    for (const [attempt, event] of this.#unacknowledged) this.emit(attempt, event);
  }

  acknowledge(attempt) {
    this.#unacknowledged.delete(attempt);
  }

  handleCommand(command) {
    if (!this.isAlive) return;
    if (command.kind === "open" && !this.jobs.has(command.job.id)) {
      this.jobs.set(command.job.id, {
        job: command.job,
        mapLocations: new MapOutputRegistry(),
        outputs: new Map(),
      });
    } else if (command.kind === "updateMapOutputs") this.jobs.get(command.job)?.mapLocations.apply(command.update);
    else if (command.kind === "launch") this.#launch(command);
    else if (command.kind === "grantCommit") this.#grantCommit(command.attempt);
    else if (command.kind === "kill") this.#kill(command.attempt);
    else if (command.kind === "release") {
      this.jobs.delete(command.job);
      for (const [attempt, { job }] of this.attempts) if (job === command.job) this.#kill(attempt);
    }
  }

  emit(attempt, event) {
    const { link } = this;
    const tracker = this.#tracker;
    const { random, isInjectingFaults } = this.#world;
    if (!this.#isWelcome || !this.isAlive) return;
    const send = () => link.send("up", () => tracker.handleEvent(this, link, attempt, structuredClone(event)));
    send();
    if (isInjectingFaults && random(20) === 0) this.#world.time.after(random(3000), () => this.isAlive && send());
  }

  #keepConnected() {
    const { tracker } = this.#world;
    if (this.link?.isOpen || !tracker || !this.isReachable) return;
    const link = new Link(this.#world, this);
    const holdings = {
      attempts: [...this.attempts.keys(), ...this.#unacknowledged.keys()],
      jobs: [...this.jobs.keys()],
    };
    this.link = link;
    this.#tracker = tracker;
    this.#isWelcome = false;
    link.send("up", () => (this.isAlive ? tracker.join(this, link, holdings) : (link.isOpen = false)));
  }

  #launch(command) {
    const attempt = { ...command, isDying: false };
    this.attempts.set(command.attempt, attempt);
    this.#world.checker.checkLaunch(this, attempt);
    const steps = simulateAttempt(this.#world, this, this.jobs.get(command.job), command);
    const resume = () => {
      if (!this.attempts.has(command.attempt) || attempt.isDying) return;
      const { done, value } = steps.next();
      if (done) this.#end(command.attempt, value);
      else this.#world.time.after(value * this.slowness, resume);
    };
    resume();
  }

  #grantCommit(id) {
    this.#world.checker.checkGrant(id);
    const attempt = this.attempts.get(id);
    if (attempt) attempt.hasCommitGrant = true;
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
    this.emit(attempt, { kind: "ended", outcome });
  }
}
