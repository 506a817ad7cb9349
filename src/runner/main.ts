// The runner process. It serves the attempts of one job, one at a time, until its worker kills it.

import { applyRenewedCredentials } from "../model/store-access.ts";
import { toFailure } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { MapOutputRegistry } from "../model/attempts/map-output-registry.ts";
import type { RunnerToWorkerMessage, WorkerToRunnerMessage } from "../protocol/messages.ts";
import type { AttemptOutcome } from "../model/attempts/task-work.ts";
import { switchToAccount } from "../system/accounts.ts";
import { closeInheritedDescriptors } from "../system/processes/descriptors.ts";
import { assertDefined } from "../util/assert.ts";
import { jobStores } from "./job-stores.ts";
import { NamedPipePool } from "./programs/named-pipe-pool.ts";
import { ProgramSupervisor } from "./programs/program-supervisor.ts";
import { RepairedScriptCache } from "./programs/script-repair.ts";
import { AttemptReporter } from "./attempt-reporter.ts";
import type { RunnerContext } from "./attempt/context.ts";
import { executeTask, executorFor } from "./executors/registry.ts";
import { loadKernels } from "../records/wasm.ts";

closeInheritedDescriptors();
const sendToWorker = assertDefined(process.send?.bind(process), "a worker starts its runners with an IPC channel");
// A job's code runs in this process, and some libraries send messages to any parent that has a channel.
delete process.send;
const send = (message: RunnerToWorkerMessage) =>
  new Promise<void>((resolve) => sendToWorker(message, () => resolve()));
const inheritedUmask = process.umask();
const mapLocations = new MapOutputRegistry();
/** Set by the `job` message, which comes before any attempt. If it rejects, every attempt fails with that error. */
let runnerContext: Promise<RunnerContext>;
let supervisor: ProgramSupervisor | undefined;
let runningAttempt: { id: AttemptId; reporter: AttemptReporter } | undefined;

process.on("disconnect", shutDown);
process.on("message", handleMessage);

function handleMessage(message: WorkerToRunnerMessage): void {
  switch (message.kind) {
    case "job":
      runnerContext = initializeJob(message);
      runnerContext.catch(leaveToAttempts);
      break;
    case "run":
      void runAttempt(message);
      break;
    case "updateMapOutputs":
      mapLocations.apply(message.update);
      break;
    case "renewCredentials":
      runnerContext.then(({ job }) => applyRenewedCredentials(job.spec.stores, message.stores), leaveToAttempts);
      break;
    case "grantCommit":
      if (runningAttempt?.id === message.attempt) runningAttempt.reporter.grantCommit();
      break;
    case "terminate":
      supervisor?.terminate(message.attempt, message.graceMs);
      break;
    default:
      supervisor?.handleReport(message);
  }
}

/** Keeps a failed initialization from being an unhandled rejection. The job's attempts report the error. */
function leaveToAttempts(): void {}

function shutDown(): void {
  if (supervisor) void supervisor.close().finally(() => process.exit(1));
  else process.exit(1);
}

async function initializeJob({
  job,
  tag,
  folders,
  environment,
  account,
  cluster,
}: WorkerToRunnerMessage & { kind: "job" }): Promise<RunnerContext> {
  const executor = executorFor(job.spec);
  const { runnerStartsPrograms } = traitsOf(job.spec);
  supervisor = new ProgramSupervisor(tag, runnerStartsPrograms, (request) => void send(request));
  if (job.spec.stores) await jobStores.add(job.spec.stores);
  if (account) {
    // The account may not be able to read Howdah's own files.
    loadKernels();
    await executor.preload?.(job.spec);
    switchToAccount(account);
  }
  if (runnerStartsPrograms) {
    process.on("SIGTERM", shutDown);
    // Such a runner has no code that is hot enough to repay the optimising compiler, which took a tenth of short tasks'
    // CPU.
    void import("node:v8").then((v8) => v8.setFlagsFromString("--max-optimized-bytecode-size=0"));
  }
  const pipes = new NamedPipePool(supervisor, folders.scratch);
  return {
    job,
    tag,
    folders,
    environment,
    cluster,
    supervisor,
    pipes,
    mapLocations,
    retire: () => void send({ kind: "retire" }),
    repairedScripts: new RepairedScriptCache(folders.scratch),
  };
}

async function runAttempt({
  attempt,
  work,
  files,
  allocation,
}: WorkerToRunnerMessage & { kind: "run" }): Promise<void> {
  const reporter = new AttemptReporter(send);
  runningAttempt = { id: attempt, reporter };
  let outcome: AttemptOutcome;
  try {
    const context = await runnerContext;
    const { spec } = context.job;
    // The umask is set for each attempt, because a job's code can change it.
    process.umask(spec.umask ?? inheritedUmask);
    const result = await executeTask({ ...context, spec, attempt, files, allocation, reporter }, work);
    outcome = { kind: "succeeded", result };
  } catch (error) {
    outcome = { kind: "failed", failure: toFailure(error) };
  }
  reporter.close();
  await send({ kind: "ended", outcome });
}
