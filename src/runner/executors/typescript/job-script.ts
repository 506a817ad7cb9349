// Runs a job's code inside the runner's process. The code is loaded once, and each attempt gives it a working folder,
// an environment and a console.

import { copyFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { rejectRecord, runWithSetupAndTeardown } from "../../../sdk/runtime/invoke-job.ts";
import { validateJobDefinition } from "../../../sdk/validate-job.ts";
import type { UntypedJobDefinition, Context, Job } from "../../../sdk/job.ts";
import { loadBundle, wrapJobError } from "../../../sdk/runtime/load-bundle.ts";
import { buildPipelineSteps } from "../../../sdk/pipeline-steps.ts";
import { EmitGuard } from "../../../sdk/runtime/emit-guard.ts";
import { USER_COUNTER_GROUP, tooManyCountersError } from "../../../model/counters.ts";
import { badJobError, HowdahError } from "../../../model/errors.ts";
import { JOB_BUNDLE_NAME, type TypeScriptSpec } from "../../../model/spec.ts";
import { assertDefined } from "../../../util/assert.ts";
import { quoteExcerpt } from "../../../util/text.ts";
import type { ProgramHost } from "../../programs/run-program.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { CapturedConsole } from "./captured-console.ts";
import { withLeakCleanup } from "./leak-cleanup.ts";

export type TypeScriptAttemptContext = AttemptContext<TypeScriptSpec>;

let loadedDefinition: Promise<UntypedJobDefinition> | undefined;
let capturedConsole: CapturedConsole | undefined;

/** The job's code, as one attempt sees it. */
export class JobScript {
  readonly definition: UntypedJobDefinition;
  readonly #attempt: TypeScriptAttemptContext;
  readonly #host: ProgramHost;
  readonly #console: CapturedConsole;
  readonly #task: Context["task"];
  readonly #userCounters = new Map<string, { value: number }>();

  /**
   * Sets the process up for the job's code and runs `work`. `task` is null for a plan, in which what the job prints is
   * dropped.
   */
  static async run<T>(
    attempt: TypeScriptAttemptContext,
    host: ProgramHost,
    task: Context["task"] | null,
    work: (script: JobScript) => Promise<T>,
  ): Promise<T> {
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, host.environment);
    process.chdir(host.directory);
    capturedConsole ??= new CapturedConsole();
    const output = capturedConsole;
    output.redirectTo(null);
    return withLeakCleanup(host, attempt.retire, async () => {
      try {
        // The job's module outlives its first attempt, so while it loads, TMPDIR is the runner's and not the attempt's.
        if (!loadedDefinition && host.temporaryDirectory) process.env.TMPDIR = attempt.environment.TMPDIR;
        loadedDefinition ??= loadDefinition(attempt);
        const definition = await loadedDefinition;
        if (host.temporaryDirectory) process.env.TMPDIR = host.temporaryDirectory;
        output.redirectTo(task ? attempt.reporter : null);
        const script = new JobScript(definition, attempt, host, output, task ?? { kind: "map", index: 0 });
        const result = await work(script);
        for (const [name, { value }] of script.#userCounters)
          attempt.reporter.counters.add([USER_COUNTER_GROUP, name], value);
        return result;
      } finally {
        await output.flush();
        output.redirectTo(null);
        process.chdir("/");
      }
    });
  }

  private constructor(
    definition: UntypedJobDefinition,
    attempt: TypeScriptAttemptContext,
    host: ProgramHost,
    output: CapturedConsole,
    task: Context["task"],
  ) {
    this.definition = definition;
    this.#console = output;
    this.#attempt = attempt;
    this.#host = host;
    this.#task = task;
  }

  /** Returns the `context` argument of the job's functions. `inputPath` is empty outside `map`. */
  contextFor(inputPath: string): Context {
    const { spec } = this.#attempt;
    const counters = this.#userCounters;
    const count = (name: string, amount = 1) => {
      if (!Number.isSafeInteger(amount) || typeof name !== "string")
        throw new TypeError(`count takes a name and a whole number, and not ${String(name)} and ${amount}`);
      const counter = counters.get(name);
      if (counter) {
        counter.value += amount;
        return;
      }
      counters.set(name, { value: amount });
      if (counters.size > spec.maxUserCounters) throw tooManyCountersError(spec.maxUserCounters);
    };
    const file = (name: string) => {
      if (spec.files.some((shipped) => shipped.name === name)) return join(this.#host.directory, name);
      throw new HowdahError(
        "FILE_MISSING",
        `The job asks for the side file ${quoteExcerpt(name)}, which was not shipped.`,
        { remedy: "Add it to the job's `files`, or to --files." },
      );
    };
    return { task: this.#task, inputPath, count, file, reject: rejectRecord };
  }

  /** Runs `work` between the job's set-up and its tear-down. */
  withSetupAndTeardown(work: (emitGuard: EmitGuard) => Promise<void>): Promise<void> {
    // The guard ignores the resources of an idle runner, which are only its pipes to the worker.
    const emitGuard = new EmitGuard(process.getActiveResourcesInfo().filter((kind) => kind === "PipeWrap"));
    const guard = (name: string, call: () => unknown) => this.call(name, call);
    return emitGuard.watch(() =>
      runWithSetupAndTeardown(this.definition, this.contextFor(""), guard, () => work(emitGuard)),
    );
  }

  /** Calls one of the job's functions, and reports an error as coming from the function `name`. */
  async call(name: string, call: () => unknown): Promise<void> {
    try {
      await call();
    } catch (error) {
      throw wrapJobError(error, `The job's ${name}`);
    }
  }

  /**
   * Call this between batches of records. Returns a promise, to be awaited, while the job's console output is being
   * sent.
   */
  reportProgressAndCheckMemory(): Promise<void> | undefined {
    this.#host.reporter.reportProgress();
    this.#host.processes.checkRunnerMemory();
    return this.#console.flush();
  }
}

async function loadDefinition({ spec, files, folders }: TypeScriptAttemptContext): Promise<UntypedJobDefinition> {
  const bundle = files.find(({ name }) => name === JOB_BUNDLE_NAME);
  const { path } = assertDefined(bundle, "a TypeScript job ships its bundle");
  const isFolder = statSync(path).isDirectory();
  // Node recognises an ES module by its suffix, and the cache's copy has none.
  if (!isFolder) copyFileSync(path, join(folders.scratch, JOB_BUNDLE_NAME));
  const exported = await loadBundle(
    join(isFolder ? path : folders.scratch, JOB_BUNDLE_NAME),
    spec.script.parameters,
  );
  if (spec.script.step === null) return validateJobDefinition(exported as Job);
  const step =
    exported.kind === "pipeline"
      ? buildPipelineSteps(exported).steps.find(({ name }) => name === spec.script.step)
      : undefined;
  if (step?.kind === "job") return validateJobDefinition(step.body);
  throw badJobError(
    `The pipeline no longer has a job named ${spec.script.step}.`,
    "It must add the same steps each time that it is built.",
  );
}
