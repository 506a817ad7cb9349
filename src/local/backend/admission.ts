// Decides what a submission to the local backend becomes, and starts it if it is a new job.

import type { BackendSubmitOptions, SubmitOptions } from "../../client/backend/backend.ts";
import { attachStoreCredentials } from "../../client/store-credentials.ts";
import type { FileUpload } from "../../client/uploads.ts";
import { findTemporaryS3Keys, formatKeyExpiryWarning } from "../../model/store-access.ts";
import {
  expandIntoJobs,
  listRunnableSpecs,
  mapJobAndSteps,
  withNewIntermediateId,
} from "../../model/pipeline-steps.ts";
import {
  diffEnvironments,
  fingerprintJob,
  hashInheritedEnvironment,
} from "../../model/resubmission/fingerprint.ts";
import type { JobSpec } from "../../model/spec.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import { assertDefined } from "../../util/assert.ts";
import type { LocalHistory } from "../history/history.ts";
import type { LocalIdempotencyKey } from "../history/idempotency-keys.ts";
import type { DuplicateDecision, RunDecision } from "../history/key-decision.ts";
import type { ClusterLease, LocalClusterPool } from "./cluster-pool.ts";
import { LiveJob } from "./live-job.ts";

export interface PreparedSubmission {
  spec: JobSpec;
  key: LocalIdempotencyKey | null;
}

export interface StartedSubmission {
  lease: ClusterLease;
  job: LiveJob;
  /** The steps of a pipeline that are to run. */
  steps: LiveJob[];
}

/** Gives the spec its stores' credentials and checks them. With an idempotency key, also fingerprints the job. */
export async function prepareSubmission(original: JobSpec, options: SubmitOptions): Promise<PreparedSubmission> {
  const spec = await mapJobAndSteps(withNewIntermediateId(original), withCheckedStores);
  if (options.key === undefined) return { spec, key: null };
  // As on a cluster, a job whose shipped files have changed is another job, so the files are hashed too.
  const { prepareUploads } = await import("../../client/uploads.ts");
  const uploads = new Map<string, FileUpload>();
  const hashedSpec = await mapJobAndSteps(spec, (part) => prepareUploads(part, options.signal, uploads));
  const key = {
    text: options.key,
    retryFailed: options.retryFailed ?? false,
    fingerprint: fingerprintJob(hashedSpec),
    variables: hashInheritedEnvironment(spec),
  };
  return { spec, key };
}

async function withCheckedStores<Spec extends JobSpec>(original: Spec): Promise<Spec> {
  const spec = await attachStoreCredentials(original);
  if (!spec.stores) return spec;
  const { checkStoreCredentials } = await import("../../client/store-check.ts");
  await checkStoreCredentials(spec);
  return spec;
}

/** Checks that an idempotency key's earlier job can stand in for the submitted one. */
export async function checkLocalDuplicate(
  spec: JobSpec,
  { holder, latest }: DuplicateDecision,
  history: LocalHistory,
  { onWarning = () => {} }: SubmitOptions,
): Promise<void> {
  const { checkDuplicateSubmission } = await import("../../client/duplicate-submissions.ts");
  const changedVariables = holder.variables
    ? diffEnvironments(holder.variables, hashInheritedEnvironment(spec))
    : [];
  const duplicate = {
    job: latest,
    changedVariables,
    output: history.outputOf(latest.id),
    isOutputVisibleHere: true,
  };
  await checkDuplicateSubmission(duplicate, spec.stores, onWarning);
}

/** Records and starts a job and its steps. Resolves to null if another process has just changed the key's job. */
export async function startIfAdmitted(
  { spec, keyLink }: RunDecision,
  key: LocalIdempotencyKey | null,
  { history, clusters }: { history: LocalHistory; clusters: LocalClusterPool },
  { scratch, slots, sharesSlots, reservation, onWarning = () => {}, onStderr }: BackendSubmitOptions,
): Promise<StartedSubmission | null> {
  const runnableSpecs = listRunnableSpecs(spec).map((part) => part.spec);
  const lease = await clusters.acquire({ scratch, slots, sharesSlots }, [spec, ...runnableSpecs]);
  const { cluster } = lease;
  let started: StartedSubmission | null = null;
  try {
    const lock = cluster.scratch.lockPath;
    const createJob = (each: JobSpec) => cluster.createJob(reservation?.id ?? history.reserveJobId(), each);
    const parts = expandIntoJobs(spec, createJob).map(({ step, job }) => ({
      record: new JobRecord(job),
      key: step === null ? key : null,
      // Only a Java driver reserves ids, and one process runs all of its jobs.
      sharesProcess: step !== null || reservation !== undefined,
    }));
    for (const part of parts) history.save(part.record, { ...part, lock });
    const submittedJobs = parts.map(({ record }) => record.job);
    if (!history.admit(submittedJobs, keyLink)) return null;

    const liveJobs = parts.map(
      (part) => new LiveJob(part.record, { ...part, cluster, history, lock, onWarning, onStderr }),
    );
    const job = assertDefined(liveJobs.at(-1), "a submission has a job of its own, after its steps");
    for (const { root, keys } of runnableSpecs.flatMap(({ stores }) => findTemporaryS3Keys(stores)))
      job.record.warn(formatKeyExpiryWarning(root, keys));
    started = { lease, job, steps: liveJobs.slice(0, -1) };
    return started;
  } finally {
    if (!started) await lease.release();
  }
}
