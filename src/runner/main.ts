// The runner process. It serves the attempts of one job, one at a time, until its worker kills it.

import { takeRenewal } from "../model/access.ts";
import { toFailure } from "../model/errors.ts";
import { attemptTag } from "../model/ids.ts";
import { MapBoard } from "../model/map-locations.ts";
import type { FromRunner, ToRunner } from "../protocol/messages.ts";
import { hasData } from "../model/spec.ts";
import type { Outcome, Work, WorkResult } from "../model/work.ts";
import { becomeAccount } from "../system/accounts.ts";
import { closeInheritedDescriptors } from "../system/processes/descriptors.ts";
import { jobStores } from "./job-stores.ts";
import { LauncherClient } from "./programs/launcher-client.ts";
import { OwnLauncher } from "./programs/own-launcher.ts";
import { PipeSupply } from "./programs/pipe-supply.ts";
import { ScriptRepairs } from "./programs/scripts.ts";
import { Reporter } from "./reporter.ts";
import { runCommand } from "./executors/command/command.ts";
import type { AttemptContext, RunnerContext } from "./context.ts";
import { runMap } from "./executors/streaming/map.ts";
import { runReduce } from "./executors/streaming/reduce.ts";
import { planStreaming, runAbort, runCommit, runPlan } from "./lifecycle/steps.ts";
import { loadKernels, Wasm } from "../records/wasm.ts";

closeInheritedDescriptors();
const toWorker = process.send!.bind(process);
// A job's code runs in this process, and some libraries report to any parent that they find a channel to.
delete process.send;
const send = (message: FromRunner) => new Promise<void>((resolve) => toWorker(message, () => resolve()));
const launcher = new LauncherClient((request) => (ownLauncher ? ownLauncher.handle(request) : void send(request)));
const workersUmask = process.umask();
const board = new MapBoard();
let runner: Promise<RunnerContext>;
let ownLauncher: OwnLauncher | undefined;
let jobTag = "";
let sharedWasm: Wasm | undefined;

process.on("disconnect", leave);
process.on("message", (message: ToRunner) => {
  if (message.kind === "job") {
    runner = takeJob(message);
    runner.catch(() => {}); // Its attempts report it.
  } else if (message.kind === "run") {
    void serve(message);
  } else if (message.kind === "maps") {
    board.apply(message.update);
  } else if (message.kind === "renewed") {
    runner.then(
      ({ job }) => takeRenewal(job.spec.stores, message.stores),
      () => {},
    );
  } else if (message.kind === "terminate") {
    ownLauncher?.terminate(attemptTag(jobTag, message.attempt), message.graceMs);
  } else {
    launcher.receive(message);
  }
});

function leave(): void {
  if (ownLauncher) void ownLauncher.close().finally(() => process.exit(1));
  else process.exit(1);
}

async function takeJob({
  job,
  tag,
  folders,
  environment,
  account,
  cluster,
}: ToRunner & { kind: "job" }): Promise<RunnerContext> {
  if (job.spec.stores) await jobStores.add(job.spec.stores);
  if (account) {
    loadKernels(); // The account may not be able to read Howdah's own files.
    // A TypeScript job's formats are known only once its own code has run.
    if (job.spec.kind === "typescript" || (job.spec.kind === "mapreduce" && job.spec.output.compression === "zstd"))
      await (await import("../formats/codecs/encoders.ts")).loadZstdEncoder();
    becomeAccount(account);
  }
  jobTag = tag;
  if (job.spec.kind === "command") {
    ownLauncher = new OwnLauncher(
      (event) => launcher.receive(event),
      (request) => void send(request),
    );
    process.on("SIGTERM", leave);
    // Nothing here is hot enough to repay the optimising compiler, which took a tenth of all the CPU of short tasks.
    void import("node:v8").then((v8) => v8.setFlagsFromString("--max-optimized-bytecode-size=0"));
  }
  const pipes = new PipeSupply(launcher, folders.own);
  return {
    job,
    tag,
    folders,
    environment,
    cluster,
    launcher,
    pipes,
    board,
    retire: () => void send({ kind: "retire" }),
    repairs: new ScriptRepairs(folders.own),
  };
}

async function serve({ attempt, work, files, allowance }: ToRunner & { kind: "run" }): Promise<void> {
  const reporter = new Reporter(send);
  let outcome: Outcome;
  try {
    const context = await runner;
    process.umask(context.job.spec.umask ?? workersUmask); // For each attempt, since a job's code can change it.
    const result = await perform({ ...context, spec: context.job.spec, attempt, files, allowance, reporter }, work);
    outcome = { kind: "succeeded", result };
  } catch (error) {
    outcome = { kind: "failed", failure: toFailure(error) };
  }
  reporter.close();
  await send({ kind: "ended", outcome });
}

async function perform(context: AttemptContext, work: Work): Promise<WorkResult> {
  const { spec } = context;
  if (work.kind === "commit") return runCommit(context, work);
  if (work.kind === "abort") return runAbort(context, work);
  if (work.kind === "command") {
    if (spec.kind !== "command") throw new Error("only a command job has commands");
    return runCommand({ ...context, spec }, work.index);
  }
  if (!hasData(spec)) return runPlan(context);
  const wasm = (sharedWasm ??= new Wasm(spec.sortBufferBytes));
  return wasm.scoped(async () => {
    if (spec.kind === "typescript")
      return (await import("./executors/typescript/tasks.ts")).perform({ ...context, spec }, wasm, work);
    const own = { ...context, spec };
    if (work.kind === "plan") return runPlan(own, () => planStreaming(own, wasm));
    return work.kind === "map" ? runMap(own, wasm, work) : runReduce(own, wasm, work);
  });
}
