// A job on this machine, from its first line to its clean-up.

import { formatKeyExpiryWarning, findTemporaryS3Keys } from "../model/store-access.ts";
import type { JobDetails } from "../model/job-status.ts";
import { howdahError } from "../model/errors.ts";
import { diffEnvironments, fingerprintJob, hashInheritedEnvironment } from "../model/resubmission/fingerprint.ts";
import type { AttemptId } from "../model/ids.ts";
import { redactedJobName } from "../model/secrets/redactor.ts";
import type { JobSpec } from "../model/spec.ts";
import {
  expandIntoJobs,
  mapJobAndSteps,
  listRunnableSpecs,
  withNewIntermediateId,
} from "../model/pipeline-steps.ts";
import { stdoutTimingOf } from "../model/spec-queries.ts";
import { formatPlural } from "../util/text.ts";
import { JobRecord } from "../tracker/job-record.ts";
import type { FileUpload } from "../client/cluster/uploads.ts";
import { LocalCluster } from "./cluster.ts";
import { LocalHistory, type SaveRecordOptions } from "./history.ts";
import type { LocalIdempotencyKey } from "./idempotency-keys.ts";
import type { LocalJobRecord } from "./local-job-record.ts";
import { attachStoreCredentials } from "../client/store-credentials.ts";
import { reportStepEnded, whenAborted, type RunJobContext, type RunJobResult } from "../client/run-job/context.ts";
import { resolveIdempotencyKey } from "./key-decision.ts";
import { OrderedStdoutForwarder } from "./ordered-stdout.ts";

const MAX_ADMISSION_ROUNDS = 100;

export async function runLocally(original: RunJobContext): Promise<RunJobResult | null> {
  const context = {
    ...original,
    spec: await mapJobAndSteps(withNewIntermediateId(original.spec), withCheckedStores),
  };
  const { options, watcher, interrupted } = context;
  const history = new LocalHistory();
  const key = await buildIdempotencyKey(context);
  // A round ends without a result only if another process has just taken the key or rerun its job.
  for (let round = 0; round < MAX_ADMISSION_ROUNDS; round++) {
    const decision = await resolveIdempotencyKey(context.spec, key, history);
    if (decision.kind === "duplicate") {
      const { holder, latest } = decision;
      await checkDuplicateSubmission(context, history, holder, latest);
      if (options.dryRun) {
        watcher.info(`This job is ${latest.id} already.`);
        return null;
      }
      watcher.info(`This job is ${latest.id} already, by its key. It is not run again.`);
      return { job: await history.wait(latest.id, { signal: interrupted }), steps: [], isStdoutIncomplete: false };
    }
    if (options.dryRun) {
      watcher.info("This job would run locally. Nothing was run.");
      return null;
    }
    const end = await runIfAdmitted({ ...context, spec: decision.spec }, history, key, decision.keyLink);
    if (end) return end;
  }
  throw howdahError(
    "CONFLICT",
    "Other commands kept replacing the key's job.",
    "Run this one again when they have ended.",
  );
}

async function runIfAdmitted(
  context: RunJobContext,
  history: LocalHistory,
  key: LocalIdempotencyKey | null,
  keyLink: string | null,
): Promise<RunJobResult | null> {
  const cluster = await LocalCluster.start(context.options, [
    context.spec,
    ...listRunnableSpecs(context.spec).map(({ spec }) => spec),
  ]);
  try {
    const parts = expandIntoJobs(context.spec, (spec) => cluster.createJob(history.reserveJobId(), spec));
    const jobs = parts.map(({ job }) => job);
    const record = new JobRecord(jobs.at(-1)!);
    const steps = new Map(parts.slice(0, -1).map(({ step, job }) => [step!, new JobRecord(job)]));
    const save = (each: JobRecord) =>
      history.save(each, {
        lock: cluster.scratch.lockPath,
        key: each === record ? key : null,
      } satisfies SaveRecordOptions);
    for (const each of [...steps.values(), record]) save(each);
    return history.admit(jobs, keyLink) ? await submitAndFollow(context, cluster, record, steps, save) : null;
  } finally {
    await cluster.close();
  }
}

async function withCheckedStores<Spec extends JobSpec>(original: Spec): Promise<Spec> {
  const spec = await attachStoreCredentials(original);
  if (spec.stores) await (await import("../client/store-check.ts")).checkStoreCredentials(spec);
  return spec;
}

/** As on a cluster, a job whose shipped files have changed is another job. */
async function buildIdempotencyKey({
  spec,
  options,
  interrupted,
}: RunJobContext): Promise<LocalIdempotencyKey | null> {
  if (options.key === undefined) return null;
  const { prepareUploads: packFiles } = await import("../client/cluster/uploads.ts");
  const uploads = new Map<string, FileUpload>();
  return {
    text: options.key,
    retryFailed: options.retryFailed ?? false,
    fingerprint: fingerprintJob(await mapJobAndSteps(spec, (part) => packFiles(part, interrupted, uploads))),
    variables: hashInheritedEnvironment(spec),
  };
}

async function checkDuplicateSubmission(
  { spec, watcher }: RunJobContext,
  history: LocalHistory,
  { variables }: LocalJobRecord,
  { id, state }: JobDetails,
): Promise<void> {
  const { checkOutputOfDuplicate, changedEnvironmentWarning: environmentNotice } =
    await import("../client/duplicate-submissions.ts");
  const changed = variables ? diffEnvironments(variables, hashInheritedEnvironment(spec)) : [];
  if (changed.length > 0) watcher.warn(environmentNotice(id, changed));
  const output = state === "SUCCEEDED" && history.outputOf(id);
  if (output) await checkOutputOfDuplicate(id, output, spec.stores, (text) => watcher.warn(text));
}

async function submitAndFollow(
  context: RunJobContext,
  cluster: LocalCluster,
  record: JobRecord,
  steps: Map<string, JobRecord>,
  save: SaveRecord,
): Promise<RunJobResult> {
  const { watcher } = context;
  const records = [...steps.values(), record];
  if (context.options.report !== undefined) for (const each of records) each.allAttempts = [];
  const parts = [...steps, [null, record] as const].map(([name, each]) => ({
    name,
    record: each,
    ...submitPart(context, cluster, each),
  }));
  const topLevelJob = parts.at(-1)!;
  watcher.info(
    `Running ${record.job.id} (${redactedJobName(record.job.spec)}) locally, on ${formatPlural(cluster.slots, "slot")}.`,
  );
  watcher.submitted?.({ id: record.job.id, trackingUrl: "" });
  for (const { root, keys } of listRunnableSpecs(context.spec).flatMap(({ spec }) =>
    findTemporaryS3Keys(spec.stores),
  ))
    topLevelJob.record.warn(formatKeyExpiryWarning(root, keys));
  whenAborted(context.interrupted, () => topLevelJob.kill());
  // Saved at once, whichever is being shown, so that a run which is killed next is known to have got that far.
  const ends = parts.map((part) => part.result.then(() => save(part.record)));
  for (const [index, part] of parts.entries()) {
    const stopProgress = watcher.showProgress(part.record.job.spec, () => part.record.status());
    const forwarding = part.forwardStdout();
    forwarding.catch(() => topLevelJob.kill());
    const details = await ends[index]!;
    stopProgress();
    await forwarding.catch((error: unknown) => topLevelJob.result.then(() => Promise.reject(error)));
    reportStepEnded(watcher, part.name, details);
  }
  const details = await Promise.all(ends);
  return { job: details.pop()!, steps: details, isStdoutIncomplete: false, records };
}

type SaveRecord = (record: JobRecord) => ReturnType<LocalHistory["save"]>;

/** Its stdout waits in files until it is its turn, so that the steps of a pipeline never mix theirs. */
function submitPart({ watcher }: RunJobContext, cluster: LocalCluster, record: JobRecord) {
  const timing = stdoutTimingOf(record.job.spec);
  const output = timing && new OrderedStdoutForwarder();
  const committedAttempts = new Map<number, AttemptId>();
  const job = cluster.submit(record, (event) => {
    if (event.kind === "warning") watcher.warn(event.text);
    else if (event.kind === "stderr") watcher.stderr(Buffer.from(event.bytes, "latin1"));
    else if (event.kind === "attemptFailed") watcher.attemptFailed?.(event.attempt, event.failure);
    else if (
      event.kind === "started" ||
      event.kind === "ended" ||
      event.task !== (record.reduces > 0 ? "reduce" : "map")
    )
      return;
    else if (timing === "jobEnd") committedAttempts.set(event.index, event.attempt);
    else {
      if ((event.kind === "attemptStarted") === (timing === "live"))
        output?.attemptStarted(event.index, cluster.stdoutPathOf(event.attempt));
      if (event.kind === "taskEnded") output?.taskEnded(event.index);
    }
  });
  void job.result.then(({ state }) => {
    if (state === "SUCCEEDED")
      for (const [index, attempt] of committedAttempts)
        output?.attemptStarted(index, cluster.stdoutPathOf(attempt));
    output?.jobEnded();
  });
  return { ...job, forwardStdout: async () => output?.forwardTo((bytes) => watcher.stdout(bytes)) };
}
