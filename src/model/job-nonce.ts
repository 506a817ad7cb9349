// A job's nonce marks its files in an output. It is a version 7 UUID, which starts with the time of the submission.

import { randomUUID } from "node:crypto";
import type { JobSpec } from "./spec.ts";

/**
 * Makes a new job's nonce. A rerun's nonce has the time of the original job, so that reruns keep the order of their
 * original jobs.
 */
export function generateJobNonce(spec?: JobSpec): string {
  const firstSubmittedMs = spec?.kind === "pipeline" ? undefined : spec?.output?.firstSubmittedMs;
  const time = (firstSubmittedMs ?? Date.now()).toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}
