// Decides what an idempotency key makes of a local submission: a duplicate, a replacement or a new job.

import type { JobDetails } from "../../model/job-status.ts";
import { checkFingerprintsMatch, diffFingerprints } from "../../model/resubmission/fingerprint.ts";
import { findLatestRerun } from "../../model/resubmission/rerun.ts";
import { toReplacementSpec, canRetryFailedJob } from "../../model/resubmission/retry-failed.ts";
import type { JobSpec } from "../../model/spec.ts";
import type { LocalHistory } from "./history.ts";
import type { LocalIdempotencyKey } from "./idempotency-keys.ts";
import { recordKeyLostError } from "./record-encryption.ts";
import type { LocalJobRecord } from "./local-job-record.ts";

export interface RunDecision {
  kind: "run";
  /** The submitted spec, which under `--retry-failed` may name the job that it replaces. */
  spec: JobSpec;
  /** The link that the job must create to take the key. Null for a job with no key. */
  keyLink: string | null;
}

export interface DuplicateDecision {
  kind: "duplicate";
  /** The job that the submission was compared with. */
  holder: LocalJobRecord;
  /** The newest job in the holder's chain of reruns. */
  latest: JobDetails;
}

/** The key's job is compared with the spec, and its newest rerun decides what happens. */
export async function resolveIdempotencyKey(
  spec: JobSpec,
  key: LocalIdempotencyKey | null,
  history: LocalHistory,
): Promise<RunDecision | DuplicateDecision> {
  if (!key) return { kind: "run", spec, keyLink: null };
  const { holder, nextLink } = history.lookUpKey(key.text);
  if (!holder) return { kind: "run", spec, keyLink: nextLink };
  const latest = await findLatestRerun(holder.job.id, history);
  if (key.retryFailed && (await canRetryFailedJob(latest, history))) {
    const isUnchanged = holder.essence !== null && diffFingerprints(holder.essence, key.fingerprint).length === 0;
    return {
      kind: "run",
      spec: await toReplacementSpec(latest, spec, history, { isUnchanged }),
      keyLink: nextLink,
    };
  }
  // A replacement is linked to the failed job just before it takes the key, and its spec may differ from the failed
  // job's.
  const compared = latest.key === holder.job.key ? history.getRecord(latest.id) : holder;
  if (compared.isKeyLost) throw recordKeyLostError(compared.job.id);
  checkFingerprintsMatch(key.text, compared.job.id, compared.essence ?? {}, key.fingerprint);
  return { kind: "duplicate", holder: compared, latest };
}
