// What an idempotency key makes of a local run: a duplicate, a replacement or a new job.

import type { JobDetails } from "../protocol/api.ts";
import { checkSameJob, differingParts } from "../model/fingerprint.ts";
import { latestRunOf } from "../model/rerun.ts";
import { asReplacementOf, mayRetry } from "../model/retry.ts";
import type { JobSpec } from "../model/spec.ts";
import type { LocalHistory } from "./history.ts";
import type { RunKey } from "./idempotency-keys.ts";
import { recordKeyLost } from "./record-key.ts";
import type { RunRecord } from "./run-record.ts";

export type KeyDecision =
  | { kind: "run"; spec: JobSpec; keyLink: string | null }
  | { kind: "duplicate"; holder: RunRecord; latest: JobDetails };

/** The key's job is compared with the spec, and its newest rerun decides what happens. */
export async function decideByKey(spec: JobSpec, key: RunKey | null, history: LocalHistory): Promise<KeyDecision> {
  if (!key) return { kind: "run", spec, keyLink: null };
  const { holder, nextLink } = history.lookUpKey(key.text);
  if (!holder) return { kind: "run", spec, keyLink: nextLink };
  const latest = await latestRunOf(holder.job.id, history);
  if (key.retryFailed && (await mayRetry(latest, history))) {
    const isUnchanged = holder.essence !== null && differingParts(holder.essence, key.essence).length === 0;
    return { kind: "run", spec: await asReplacementOf(latest, spec, history, { isUnchanged }), keyLink: nextLink };
  }
  // A replacement is linked to the failed job just before it takes the key, and may be another job than that one.
  const compared = latest.key === holder.job.key ? history.runOf(latest.id) : holder;
  if (compared.isKeyLost) throw recordKeyLost(compared.job.id);
  checkSameJob(key.text, compared.job.id, compared.essence ?? {}, key.essence);
  return { kind: "duplicate", holder: compared, latest };
}
