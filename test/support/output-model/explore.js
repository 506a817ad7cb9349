// Draws a seeded sequence of jobs, faults and a user's edits on one output, and checks the model after each step.

import { rmSync } from "node:fs";
import { vi } from "vitest";
import { signalTree } from "../processes.js";
import { HOWDAH } from "../sandbox.js";
import { randomFrom } from "../soak.js";
import { commandOf, jobFiles, KINDS, NUMBERS } from "./jobs.js";
import { MARKER, OutputModel, Violation } from "./model.js";

const MOST_PAUSED_RUNS = 2;
const CRASH_MOMENTS = 24;
const USER_NAMES = ["out/notes.txt", "out/nested/deep/notes.txt", "out.steps/first/notes.txt"];

export const seeds = (...defaults) => process.env.SEEDS?.split(",").map(Number) ?? defaults;

/**
 * Resolves to the list of steps taken, or rejects with a Violation that lists them. With `cluster`, a crash kills the
 * tracker. Without it, a crash kills a local job and all its processes. `howdah` is the command under test.
 */
export async function explore({ box, store, cluster, howdah = HOWDAH, seed, steps }) {
  const explorer = new Explorer({ box, store, cluster, howdah, random: randomFrom(seed) });
  try {
    await explorer.setUp();
    for (let step = 0; step < steps; step++) await explorer.takeStep();
    await explorer.endPausedRuns();
    return explorer.log;
  } catch (error) {
    error.message += `\nSeed ${seed} took these steps:\n${explorer.log.join("\n")}`;
    throw error;
  }
}

class Explorer {
  log = [];
  #paused = [];
  #unsuccessful = [];
  #awaitsRecovery = false;
  #serial = 0;

  constructor(setting) {
    Object.assign(this, setting);
    this.model = new OutputModel(setting.store);
  }

  async setUp() {
    this.box.write(jobFiles(this.box));
    for (const number of NUMBERS) await this.#writeUserFile(`in/${number}`, `${number}\n`);
  }

  async takeStep() {
    const { jobFiles: written, userFiles } = this.model;
    const hasParts = [...written.keys()].some((name) => name !== MARKER);
    const hasOwnFiles = [...userFiles.keys()].some((name) => name.startsWith("out"));
    const damageWeight = written.has(MARKER) ? 1 : 5;
    const choices = [
      [4, () => this.#runToEnd(this.#newRun(), { fails: false })],
      [4, () => this.#runToEnd(this.#newRun(), { fails: true })],
      [this.#paused.length < MOST_PAUSED_RUNS ? 4 : 0, () => this.#startPaused()],
      [6 * this.#paused.length, () => this.#endPaused()],
      [this.#unsuccessful.length > 0 ? 4 : 0, () => this.#rerun()],
      [hasOwnFiles ? 0 : 1, () => this.#addFile()],
      [hasOwnFiles ? 5 : 0, () => this.#removeOwnFiles()],
      [hasParts ? damageWeight : 0, () => this.#damagePart()],
      [written.has(MARKER) ? 3 : 1, () => this.#removeOutput()],
    ];
    await this.#pick(choices.flatMap(([weight, action]) => Array(weight).fill(action)))();
    await this.#check();
  }

  async endPausedRuns() {
    while (this.#paused.length > 0) await this.#endPaused();
  }

  #newRun() {
    const run = { kind: this.#pick([...KINDS, "array"]), tag: `run${++this.#serial}`, parts: 1 + this.random(2) };
    const overwrites = this.random(4) > 0;
    const [verb, ...words] = commandOf(this.box, {
      ...run,
      input: `${this.store.root}/in`,
      output: `${this.store.root}/out`,
    });
    const title = `${run.kind} ${run.tag}${overwrites ? " --overwrite" : ""}`;
    return { ...run, overwrites, title, words: [verb, ...(overwrites ? ["--overwrite"] : []), ...words] };
  }

  async #runToEnd(run, { fails, mustSucceed = false }) {
    const hasWay = !fails && (mustSucceed || (!run.isRerun && (await this.#isOutputFree(run))));
    this.#setControl(run, "fail", fails);
    const before = this.#settledFiles();
    const { code, stderr } = await this.#start(run).done;
    // Any local job that starts clears what dead ones left. A rerun that is refused starts none.
    if (!stderr.includes("[CONFLICT]")) this.#awaitsRecovery = false;
    await this.#noteEnd(run, fails ? "fail" : "run", { code, stderr }, before);
    if (hasWay && code !== 0)
      throw new Violation(`Nothing stood in the way of ${run.tag}, and it failed:\n${stderr}`);
    const hasRun = stderr.includes("_FAILED]");
    if (fails && hasRun && this.random(3) === 0 && (await this.#isOutputFree({ overwrites: true })))
      await this.#runToEnd(this.#unsuccessful.at(-1), { fails: false, mustSucceed: !run.isRerun });
  }

  /** Whether nothing stands in a job's way. Such a job must succeed, or a product that refused every job would pass. */
  async #isOutputFree({ overwrites }) {
    if (this.#paused.length > 0) return false;
    if ([...this.model.userFiles.keys()].some((name) => name.startsWith("out"))) return false;
    return overwrites || (!this.#awaitsRecovery && !(await this.store.has("out")));
  }

  async #rerun() {
    const run = this.#pick(this.#unsuccessful.slice(-4));
    await this.#runToEnd(run, { fails: this.random(4) === 0 });
  }

  async #startPaused() {
    const run = this.#newRun();
    const before = this.#settledFiles();
    this.#setControl(run, "pause", true);
    const process = this.#start(run);
    const isPaused = () => this.box.has(`controls/${run.tag}.started`) && /job_\d+_\d+/.test(process.stderr);
    await vi.waitUntil(() => isPaused() || process.child.exitCode !== null, { timeout: 60_000, interval: 5 });
    this.#awaitsRecovery = false;
    if (isPaused()) {
      this.log.push(`overlap: ${run.title}`);
      this.#paused.push({ run, process });
    } else {
      this.#setControl(run, "pause", false);
      await this.#noteEnd(run, "overlap", await process.done, before);
    }
  }

  async #endPaused() {
    const [{ run, process }] = this.#paused.splice(this.random(this.#paused.length), 1);
    const how = this.#pick(["resume", "fail", "kill", "crash", "crash"]);
    const before = this.#settledFiles();
    this.#setControl(run, "fail", how === "fail");
    if (how === "kill") process.child.kill("SIGINT");
    else this.#setControl(run, "pause", false);
    if (how === "crash") await this.#crash(process);
    const end = await process.done;
    this.#setControl(run, "pause", false);
    await this.#noteEnd(run, how, end, before);
  }

  async #crash(process) {
    await Promise.race([this.store.untilMoment(this.random(CRASH_MOMENTS)), process.done]);
    if (this.cluster) await this.cluster.restartTracker();
    else if (process.child.exitCode === null) signalTree(process.child.pid, "SIGKILL");
  }

  async #noteEnd(run, how, { code, stderr }, before) {
    const hasCrashed = code === null;
    const reason = hasCrashed ? "SIGKILL" : (/\[([A-Z_]+)\]/.exec(stderr)?.[1] ?? code);
    this.log.push(`${how}: ${run.title} -> ${code === 0 ? "succeeded" : reason}`);
    if (hasCrashed) this.#awaitsRecovery = true;
    await this.#check();
    if (!hasCrashed) this.model.checkEnd(run, code, before);
    const id = (/job rerun (job_\d+_\d+)/.exec(stderr) ?? /(job_\d+_\d+)/.exec(stderr))?.[1];
    const title = run.isRerun ? run.title : `rerun of ${run.title}`;
    if (code !== 0 && id) this.#unsuccessful.push({ ...run, title, isRerun: true, words: ["job", "rerun", id] });
  }

  async #addFile() {
    const name = this.#pick(this.#hasRecord() ? [...USER_NAMES, "out/part-00077"] : USER_NAMES);
    this.log.push(`edit: add ${name}`);
    await this.#writeUserFile(name, "the user's own\n");
  }

  async #damagePart() {
    const name = this.#pick([...this.model.jobFiles.keys()].filter((each) => each !== MARKER).toSorted());
    const rewrites = this.random(3) === 0 && this.#hasRecord();
    this.log.push(`edit: ${rewrites ? "rewrite" : "remove"} ${name}`);
    if (rewrites) await this.#writeUserFile(name, "corrected by the user\n");
    else await this.store.remove(name);
    await this.model.noteEdit();
  }

  /**
   * Only an output record tells a part from a user's file of the same name. On S3 the record is sure to last only on
   * the marker.
   */
  #hasRecord() {
    const { jobFiles: written } = this.model;
    return written.has(MARKER) && [...written.values()].some((text) => text.startsWith("run"));
  }

  async #removeOwnFiles() {
    this.log.push("edit: remove own files");
    for (const name of this.model.userFiles.keys()) {
      if (name.startsWith("in/")) continue;
      await this.store.remove(name);
      this.model.userFiles.delete(name);
    }
  }

  /**
   * Removes the output, with any running job's claim. Sometimes an output like Hadoop's is then written in its place.
   */
  async #removeOutput() {
    const isReplaced = this.random(4) === 0;
    this.log.push(isReplaced ? "edit: replace the output with Hadoop's" : "edit: remove the output");
    await this.store.remove("out");
    for (const name of this.model.userFiles.keys()) if (name.startsWith("out/")) this.model.userFiles.delete(name);
    await this.model.noteEdit();
    if (!isReplaced) return;
    for (const number of NUMBERS) await this.store.write(`out/part-r-0000${number}`, `hadoop ${number}\n`);
    await this.store.write(MARKER, "");
  }

  async #writeUserFile(name, text) {
    await this.store.write(name, text);
    this.model.userFiles.set(name, text);
  }

  #check() {
    return this.model.check({ awaitsRecovery: this.#awaitsRecovery });
  }

  /** The jobs' files, or null while the recovery from a crash may still change them. */
  #settledFiles() {
    return this.#awaitsRecovery ? null : this.model.jobFiles;
  }

  #start({ words }) {
    return this.box.spawn([...this.howdah, ...words], this.cluster?.admin.env);
  }

  #setControl({ tag }, control, isOn) {
    if (isOn) this.box.write({ [`controls/${tag}.${control}`]: "" });
    else rmSync(this.box.path(`controls/${tag}.${control}`), { force: true });
  }

  #pick(items) {
    return items[this.random(items.length)];
  }
}
