import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { HowdahError, errorFromFailure } from "../../model/errors.ts";
import type { JobSpec, ShippedFile } from "../../model/spec.ts";
import { withoutStoreCredentials } from "../../model/store-access.ts";
import { serializeSpec } from "../../model/stored-spec.ts";
import type { UserInfo } from "../../protocol/api.ts";
import { formatCount } from "../../util/text.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import type { CredentialManager } from "../credentials/credential-manager.ts";
import type { DiskSpaceGuard } from "../disk-space-guard.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import type { Queues } from "../jobs/queues.ts";
import type { JobReservations } from "../jobs/reservations.ts";
import type { StagingArea } from "../staging/staging-area.ts";
import { ADMISSION_CHECKS, type SubmissionFacts, type JobFacts } from "./checks.ts";

interface AdmissionControllerDependencies {
  settings: SettingsFile;
  queues: Queues;
  staging: StagingArea;
  reservations: JobReservations;
  jobQueries: JobQueryService;
  credentials: CredentialManager;
  disk: DiskSpaceGuard;
}

/** A job that has passed every check. */
export interface AdmittedJob {
  /** The job's name as a step of the submitted pipeline, or null for the submitted job itself. */
  step: string | null;
  job: SubmittedJob;
  /** The job's spec as it will be stored. */
  specText: string;
}

/** Gathers the facts that each stage of ADMISSION_CHECKS needs, and runs the checks. A refusal is thrown. */
export class AdmissionController {
  readonly #deps: AdmissionControllerDependencies;

  constructor(deps: AdmissionControllerDependencies) {
    this.#deps = deps;
  }

  /** Runs the stage `submission`, and resolves to the warnings for the job. */
  async checkSubmission(user: UserInfo, specs: JobSpec[]): Promise<string[]> {
    const { jobQueries, credentials } = this.#deps;
    const warnings: string[] = [];
    const facts: SubmissionFacts = { user, specs, jobQueries, credentials, warn: (text) => warnings.push(text) };
    for (const { stage, check } of ADMISSION_CHECKS) if (stage === "submission") await check(facts);
    return warnings;
  }

  /**
   * Runs the stages `job` and `tracker` on one job, or on a pipeline and its steps. `files` are the files of them
   * all.
   */
  checkJobs(user: UserInfo, jobs: Omit<AdmittedJob, "specText">[], files: ShippedFile[]): AdmittedJob[] {
    const { settings, queues, staging, reservations, disk } = this.#deps;
    const stagedBytes = staging.heldBytesWith(user.name, files);
    const held = reservations.heldSpecBytes(user.name);
    const admitted: AdmittedJob[] = [];
    const admittedByQueue = new Map<string, number>();
    let admittedBytes = 0;
    for (const { step, job } of jobs) {
      const { spec } = job;
      // Specs are serialised one at a time, so that the quota also bounds the memory that a refused pipeline takes.
      const specText = serializeSpec(withoutStoreCredentials(spec));
      const specBytes = Buffer.byteLength(specText);
      const admittedInQueue = admittedByQueue.get(spec.queue) ?? 0;
      const facts: JobFacts = {
        spec,
        specBytes,
        user,
        settings: settings.current,
        queueState: queues.stateOf(spec.queue),
        waitingJobs: {
          inQueue: reservations.waitingJobsInQueue(spec.queue) + admittedInQueue,
          ofUser: reservations.waitingJobsOfUser(user.name) + admitted.length,
        },
        heldSpecBytes: { inCluster: held.inCluster + admittedBytes, ofUser: held.ofUser + admittedBytes },
        stagedBytes,
      };
      try {
        for (const { stage, check } of ADMISSION_CHECKS) if (stage === "job") check(facts);
      } catch (error) {
        if (jobs.length === 1 || !(error instanceof HowdahError)) throw error;
        throw pipelineRefusedError(error, jobs.length, step);
      }
      admittedByQueue.set(spec.queue, admittedInQueue + 1);
      admittedBytes += specBytes;
      admitted.push({ step, job, specText });
    }
    for (const { stage, check } of ADMISSION_CHECKS) if (stage === "tracker") check({ disk });
    return admitted;
  }
}

function pipelineRefusedError(refusal: HowdahError, jobCount: number, step: string | null): HowdahError {
  const where = step === null ? "" : ` at its step ${step}`;
  const refused = `The pipeline, which is ${formatCount(jobCount)} jobs with its steps, was refused${where}.`;
  return errorFromFailure({ ...refusal.failure, message: `${refused} ${refusal.message}` });
}
