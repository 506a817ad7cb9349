// A job's code in its runner: loaded once, and given a folder, an environment and a console for each attempt.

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
import { quoteExcerpt } from "../../../util/text.ts";
import type { ProgramHost } from "../../programs/run-program.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { CapturedConsole } from "./captured-console.ts";
import { withLeakCleanup } from "./leak-cleanup.ts";

export type TypeScriptAttemptContext = AttemptContext<TypeScriptSpec>;

let loadedDefinition: Promise<UntypedJobDefinition> | undefined;
let capturedConsole: CapturedConsole | undefined;

export class JobScript {
  definition!: UntypedJobDefinition;
  readonly #attempt: TypeScriptAttemptContext;
  readonly #host: ProgramHost;
  readonly #task: Context["task"];
  readonly #userCounters = new Map<string, { value: number }>();

  /** With no task it only plans, and what the job prints is not shown. */
  static async run<T>(
    attempt: TypeScriptAttemptContext,
    host: ProgramHost,
    task: Context["task"] | null,
    work: (script: JobScript) => Promise<T>,
  ): Promise<T> {
    const script = new JobScript(attempt, host, task ?? { kind: "map", index: 0 });
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, host.environment);
    process.chdir(host.directory);
    const output = (capturedConsole ??= new CapturedConsole());
    output.redirectTo(null);
    return withLeakCleanup(host, attempt.retire, async () => {
      try {
        // A module outlives its first task, so what it sees as it loads is the runner's temporary folder.
        if (!loadedDefinition && host.temporaryDirectory) process.env.TMPDIR = attempt.environment.TMPDIR;
        script.definition = await (loadedDefinition ??= loadDefinition(attempt));
        if (host.temporaryDirectory) process.env.TMPDIR = host.temporaryDirectory;
        output.redirectTo(task && attempt.reporter);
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

  private constructor(attempt: TypeScriptAttemptContext, host: ProgramHost, task: Context["task"]) {
    this.#attempt = attempt;
    this.#host = host;
    this.#task = task;
  }

  contextFor(inputPath: string): Context {
    const [counts, { spec }] = [this.#userCounters, this.#attempt];
    const count = (name: string, amount = 1) => {
      if (!Number.isSafeInteger(amount) || typeof name !== "string")
        throw new TypeError(`count takes a name and a whole number, and not ${String(name)} and ${amount}`);
      const counter = counts.get(name);
      if (counter) counter.value += amount;
      else if (counts.set(name, { value: amount }).size > spec.maxUserCounters)
        throw tooManyCountersError(spec.maxUserCounters);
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
  withSetupAndTeardown(work: (calls: EmitGuard) => Promise<void>): Promise<void> {
    // All that an idle runner has open is pipes to its worker.
    const calls = new EmitGuard(process.getActiveResourcesInfo().filter((kind) => kind === "PipeWrap"));
    const guard = (name: string, call: () => unknown) => this.call(name, call);
    return calls.watch(() =>
      runWithSetupAndTeardown(this.definition, this.contextFor(""), guard, () => work(calls)),
    );
  }

  async call(name: string, call: () => unknown): Promise<void> {
    try {
      await call();
    } catch (error) {
      throw wrapJobError(error, `The job's ${name}`);
    }
  }

  /** Between records. The job's code runs in this process, so it is here that its memory is watched. */
  reportProgressAndCheckMemory(): Promise<void> | undefined {
    this.#host.reporter.reportProgress();
    this.#host.processes.checkRunnerMemory();
    return capturedConsole!.flush();
  }
}

async function loadDefinition({ spec, files, folders }: TypeScriptAttemptContext): Promise<UntypedJobDefinition> {
  const { path } = files.find(({ name }) => name === JOB_BUNDLE_NAME)!;
  const isFolder = statSync(path).isDirectory();
  // Node goes by a module's suffix, and the cache's copy has none.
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
