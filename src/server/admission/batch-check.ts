// Admission of the jobs that one request makes: a single job, or a pipeline and its steps.

import { withoutStoreCredentials } from "../../model/store-access.ts";
import type { UserInfo } from "../../protocol/api.ts";
import { errorFromFailure, HowdahError } from "../../model/errors.ts";
import type { ShippedFile } from "../../model/spec.ts";
import { formatCount } from "../../util/text.ts";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { serializeSpec } from "../../model/stored-spec.ts";
import type { Parts } from "../parts.ts";
import { checkAdmission } from "./checks.ts";

export interface AdmissionCandidate {
  /** Null for the job that was asked for. */
  step: string | null;
  job: SubmittedJob;
  /** The job's spec as it would be stored. */
  specText: string;
}

/** Throws the first objection to any of them. Each counts against the quotas with those before it. */
export function checkAdmissionOfAll(
  { settings, queues, staging, board }: Pick<Parts, "settings" | "queues" | "staging" | "board">,
  user: UserInfo,
  jobs: Omit<AdmissionCandidate, "specText">[],
  files: ShippedFile[],
): AdmissionCandidate[] {
  const candidates: AdmissionCandidate[] = [];
  const stagedBytes = staging.heldBytesWith(user.name, files);
  const held = board.heldSpecBytes(user.name);
  const addedToQueue = new Map<string, number>();
  let addedBytes = 0;
  for (const [addedJobs, { step, job }] of jobs.entries()) {
    const { spec } = job;
    // One at a time, so that the quota also bounds the memory that a refused pipeline takes.
    const specText = serializeSpec(withoutStoreCredentials(spec));
    const specBytes = Buffer.byteLength(specText);
    const waiting = board.waitingJobs(spec.queue, user.name);
    const inQueue = addedToQueue.get(spec.queue) ?? 0;
    try {
      checkAdmission({
        spec,
        specBytes,
        user,
        settings: settings.current,
        queueState: queues.stateOf(spec.queue),
        waitingJobs: { inQueue: waiting.inQueue + inQueue, ofUser: waiting.ofUser + addedJobs },
        heldSpecBytes: { inCluster: held.inCluster + addedBytes, ofUser: held.ofUser + addedBytes },
        stagedBytes,
      });
    } catch (error) {
      if (jobs.length === 1 || !(error instanceof HowdahError)) throw error;
      const where = step === null ? "" : ` at its step ${step}`;
      const refused = `The pipeline, which is ${formatCount(jobs.length)} jobs with its steps, was refused${where}.`;
      throw errorFromFailure({ ...error.failure, message: `${refused} ${error.message}` });
    }
    addedToQueue.set(spec.queue, inQueue + 1);
    addedBytes += specBytes;
    candidates.push({ step, job, specText });
  }
  return candidates;
}
