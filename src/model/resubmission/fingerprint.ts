// Fingerprints, which decide whether two submissions with one idempotency key are the same job.

import { createHash } from "node:crypto";
import { howdahError } from "../errors.ts";
import type { JobId } from "../ids.ts";
import { knownSha256Of, sourceLabel } from "../files/shipped-files.ts";
import type { JobSpec, PipelineSpec } from "../spec.ts";
import type { JobState } from "../job-status.ts";
import { listRunnableSpecs, withoutIntermediateId } from "../pipeline-steps.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { traitsOf } from "../job-kinds.ts";
import { runsInSubmitDirectory } from "../spec-queries.ts";

/** A digest of each part of a job. */
export type JobFingerprint = Record<string, string>;

/** A digest of each environment variable that a job's commands inherit. */
export type EnvironmentDigests = Record<string, string>;

/** Variables that a shell changes from one command to the next. */
const VOLATILE_SHELL_VARIABLE = /^(_|OLDPWD|SHLVL)$/;
/** Fields from which a rerun drops whatever has been done already. */
const FIELDS_NARROWED_BY_RERUN = new Set(["after", "indexes", "output"]);

/**
 * A fingerprint leaves out whatever changes by itself from one shell, day or checkout to the next: an inherited
 * environment, the paths of shipped files, credentials, and the shared-path probes. A pipeline's fingerprint covers
 * the steps that have a spec.
 */
export function fingerprintJob(spec: JobSpec): JobFingerprint {
  if (spec.kind === "pipeline") return fingerprintPipeline(spec);
  const {
    landmarks: _seen,
    umask: _inherited,
    stores: _credentials,
    showStderr: _shown,
    taskVariables: _ours,
    neededOutputs: _needed,
    pipelineInputs: _protected,
    replaces: _replaced,
    partialOutputOf: _partial,
    namedAfter,
    submitDirectory,
    environment,
    files,
    ...rest
  } = spec;

  const parts = {
    ...rest,
    after: namedAfter ?? spec.after,
    // The listing rules only follow from being a pipeline's step, and the steps that release 0.1 stored have none.
    ...(spec.kind === "mapreduce" && { input: { ...spec.input, listingRules: undefined } }),
    folder: runsInSubmitDirectory(spec) ? submitDirectory : null,
    environment: traitsOf(spec).inheritsEnvironment ? null : environment,
    files: files.map((file) => ({
      name: file.name,
      archive: file.archive,
      content: knownSha256Of(file) ?? sourceLabel(file.source),
    })),
  };
  return hashEntries(
    Object.entries(parts).filter(([name]) => !(spec.rerunOf && FIELDS_NARROWED_BY_RERUN.has(name))),
  );
}

function fingerprintPipeline(spec: PipelineSpec): JobFingerprint {
  const { kind, name, queue, priority, acls, result, steps } = withoutIntermediateId(spec);
  const graph = steps.map((step) => [step.name, step.needs]);
  const fingerprint = hashEntries(Object.entries({ kind, name, queue, priority, acls, result, steps: graph }));
  const stepJobs = new Set(steps.map(({ job }) => job));
  for (const step of steps) {
    if (!step.spec) continue;
    const after = step.spec.after.filter((job) => !stepJobs.has(job));
    for (const [part, digest] of Object.entries(fingerprintJob({ ...step.spec, after })))
      fingerprint[`${step.name}'s ${part}`] = digest;
  }
  return fingerprint;
}

/** The names of the parts that differ. A part that only one side has was added by a later release, and is ignored. */
export const diffFingerprints = (earlier: JobFingerprint, later: JobFingerprint): string[] =>
  Object.keys(later).filter((name) => name in earlier && earlier[name] !== later[name]);

export function checkFingerprintsMatch(
  key: string,
  earlierJob: JobId,
  earlier: JobFingerprint,
  later: JobFingerprint,
): void {
  const differing = diffFingerprints(earlier, later);
  if (differing.length === 0) return;
  throw howdahError(
    "KEY_CONFLICT",
    `The key ${quoteExcerpt(key)} belongs to ${earlierJob}, which differs from this job in: ${differing.join(", ")}.`,
    "Give this job another key. --retry-failed replaces that one if its newest run failed or was killed, except by a restore of the tracker.",
  );
}

/** The environment that a command job inherited. For a pipeline, the environments of its command steps, merged. */
export function collectInheritedEnvironment(spec: JobSpec): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const part of listRunnableSpecs(spec))
    if (traitsOf(part.spec).inheritsEnvironment) Object.assign(variables, part.spec.environment);
  return variables;
}

export const hashInheritedEnvironment = (spec: JobSpec): EnvironmentDigests =>
  hashEntries(Object.entries(collectInheritedEnvironment(spec)));

/** The names of the variables that were added, removed or changed. The arguments may hold either values or digests. */
export function diffEnvironments(earlier: Record<string, string>, later: Record<string, string>): string[] {
  return Object.keys({ ...earlier, ...later })
    .filter((name) => earlier[name] !== later[name] && !VOLATILE_SHELL_VARIABLE.test(name))
    .toSorted();
}

export const isFailedOrKilled = (state: JobState): boolean => state === "FAILED" || state === "KILLED";

const hashEntries = (parts: [name: string, part: unknown][]): Record<string, string> =>
  Object.fromEntries(parts.filter(([, part]) => part !== undefined).map(([name, part]) => [name, hashJson(part)]));

function hashJson(part: unknown): string {
  const withSortedKeys = (_name: string, value: unknown) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return createHash("sha256").update(JSON.stringify(part, withSortedKeys)).digest("base64url");
}
