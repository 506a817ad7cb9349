// A job's code in its runner: loaded once, and given a folder, an environment and a console for each attempt.

import { copyFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { reject, withinTask } from "../../../sdk/calling.ts";
import { checkedDefinition } from "../../../sdk/checks.ts";
import type { AnyDefinition, Context, Job } from "../../../sdk/job.ts";
import { loadBundle, threw } from "../../../sdk/loading.ts";
import { stepsOf } from "../../../sdk/pipeline-steps.ts";
import { TaskCalls } from "../../../sdk/task-calls.ts";
import { OWN_COUNTERS, tooManyCounters } from "../../../model/counters.ts";
import { badJob, HowdahError } from "../../../model/errors.ts";
import { formatSize } from "../../../util/units.ts";
import { BUNDLE, type TypeScriptSpec } from "../../../model/spec.ts";
import { excerpt } from "../../../util/text.ts";
import type { ProgramHost } from "../../programs/program.ts";
import type { AttemptContext } from "../../context.ts";
import { CapturedConsole } from "./captured-console.ts";
import { withoutLeftovers } from "./leftovers.ts";

const MEMORY_LOOK_MS = 100;

export type ScriptContext = AttemptContext<TypeScriptSpec>;

let loaded: Promise<AnyDefinition> | undefined;
let captured: CapturedConsole | undefined;

export class Script {
  definition!: AnyDefinition;
  readonly #attempt: ScriptContext;
  readonly #host: ProgramHost;
  readonly #task: Context["task"];
  readonly #counts = new Map<string, { value: number }>();
  #lookedAtMs = 0;

  /** With no task it only plans, and what the job prints is not shown. */
  static async run<T>(
    attempt: ScriptContext,
    host: ProgramHost,
    task: Context["task"] | null,
    work: (script: Script) => Promise<T>,
  ): Promise<T> {
    const script = new Script(attempt, host, task ?? { kind: "map", index: 0 });
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, host.environment);
    process.chdir(host.directory);
    const output = (captured ??= new CapturedConsole());
    output.showTo(null);
    return withoutLeftovers(host, attempt.retire, async () => {
      try {
        // A module outlives its first task, so what it sees as it loads is the runner's temporary folder.
        if (!loaded && host.temporaryDirectory) process.env.TMPDIR = attempt.environment.TMPDIR;
        script.definition = await (loaded ??= load(attempt));
        if (host.temporaryDirectory) process.env.TMPDIR = host.temporaryDirectory;
        output.showTo(task && attempt.reporter);
        const result = await work(script);
        for (const [name, { value }] of script.#counts) attempt.reporter.counters.add([OWN_COUNTERS, name], value);
        return result;
      } finally {
        await output.flush();
        output.showTo(null);
        process.chdir("/");
      }
    });
  }

  private constructor(attempt: ScriptContext, host: ProgramHost, task: Context["task"]) {
    this.#attempt = attempt;
    this.#host = host;
    this.#task = task;
  }

  contextFor(inputPath: string): Context {
    const [counts, { spec }] = [this.#counts, this.#attempt];
    const count = (name: string, amount = 1) => {
      if (!Number.isSafeInteger(amount) || typeof name !== "string")
        throw new TypeError(`count takes a name and a whole number, and not ${String(name)} and ${amount}`);
      const counter = counts.get(name);
      if (counter) counter.value += amount;
      else if (counts.set(name, { value: amount }).size > spec.maxUserCounters)
        throw tooManyCounters(spec.maxUserCounters);
    };
    const file = (name: string) => {
      if (spec.files.some((shipped) => shipped.name === name)) return join(this.#host.directory, name);
      throw new HowdahError(
        "FILE_MISSING",
        `The job asks for the side file ${excerpt(name)}, which was not shipped.`,
        { remedy: "Add it to the job's `files`, or to --files." },
      );
    };
    return { task: this.#task, inputPath, count, file, reject };
  }

  /** Runs `work` between the job's set-up and its tear-down. */
  within(work: (calls: TaskCalls) => Promise<void>): Promise<void> {
    // All that an idle runner has open is pipes to its worker.
    const calls = new TaskCalls(process.getActiveResourcesInfo().filter((kind) => kind === "PipeWrap"));
    const guard = (name: string, call: () => unknown) => this.call(name, call);
    return calls.watch(() => withinTask(this.definition, this.contextFor(""), guard, () => work(calls)));
  }

  async call(name: string, call: () => unknown): Promise<void> {
    try {
      await call();
    } catch (error) {
      throw threw(error, `The job's ${name}`);
    }
  }

  /** Between records. The job's code runs in this process, so it is here that its memory is watched. */
  breathe(): Promise<void> | undefined {
    const { memoryBytes, reporter } = this.#host;
    reporter.touch();
    if (memoryBytes !== null && performance.now() - this.#lookedAtMs > MEMORY_LOOK_MS) {
      this.#lookedAtMs = performance.now();
      const bytes = process.memoryUsage.rss();
      const message = `The task reached ${formatSize(bytes)} of memory, and its limit is ${formatSize(memoryBytes)}.`;
      if (bytes > memoryBytes)
        throw new HowdahError("OUT_OF_MEMORY", message, { remedy: "Ask for more memory, or have it use less." });
    }
    return captured!.flush();
  }
}

async function load({ spec, files, folders }: ScriptContext): Promise<AnyDefinition> {
  const { path } = files.find(({ name }) => name === BUNDLE)!;
  const isFolder = statSync(path).isDirectory();
  // Node goes by a module's suffix, and the cache's copy has none.
  if (!isFolder) copyFileSync(path, join(folders.own, BUNDLE));
  const exported = await loadBundle(join(isFolder ? path : folders.own, BUNDLE), spec.script.parameters);
  if (spec.script.step === null) return checkedDefinition(exported as Job);
  const step =
    exported.kind === "pipeline"
      ? stepsOf(exported).steps.find(({ name }) => name === spec.script.step)
      : undefined;
  if (step?.kind === "job") return checkedDefinition(step.body);
  throw badJob(
    `The pipeline no longer has a job named ${spec.script.step}.`,
    "It must add the same steps each time that it is built.",
  );
}
