import { HowdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { CLAIMS_FOLDER } from "../output-layout.ts";

const LEAVE_OUTPUT_ALONE = { remedy: "Run the job again, and leave its output folder alone until it ends." };

export function outputExistsError(output: string): HowdahError {
  return new HowdahError("OUTPUT_EXISTS", `The output ${output} already exists.`, {
    remedy: "Choose another folder, or add --overwrite to replace an earlier job's output.",
  });
}

/** The error for a retried array, which starts afresh and so cannot use the files that the failed job left. */
export function partialOutputExistsError(output: string, earlierJob: JobId): HowdahError {
  return new HowdahError(
    "OUTPUT_EXISTS",
    `The output ${output} already exists. ${earlierJob} left it unfinished.`,
    {
      remedy: `\`howdah job rerun ${earlierJob}\` runs only the indexes that did not succeed. To run them all, remove the folder or add --overwrite.`,
    },
  );
}

export function outputClaimedError(output: string): HowdahError {
  return new HowdahError("OUTPUT_EXISTS", `The output ${output} already exists, and another job holds it.`, {
    remedy: `Wait for that job, or choose another folder. If no job is running, remove ${output}/${CLAIMS_FOLDER} first.`,
  });
}

export function claimRemovedError(output: string): HowdahError {
  return new HowdahError(
    "OUTPUT_DAMAGED",
    `The job's claim on ${output} was removed while it ran.`,
    LEAVE_OUTPUT_ALONE,
  );
}

export function fileDamagedError(path: string, size: number): HowdahError {
  return new HowdahError(
    "OUTPUT_DAMAGED",
    `${path} is no longer the file of ${size} bytes that its task wrote.`,
    LEAVE_OUTPUT_ALONE,
  );
}

export function cannotCompleteError(output: string, reason: string): HowdahError {
  return new HowdahError("OUTPUT_DAMAGED", `The rerun cannot complete ${output}: ${reason}.`, {
    remedy: "If you still need the result, submit the whole job again, with --overwrite or another output folder.",
  });
}

export function newerOutputError(output: string): HowdahError {
  return new HowdahError("OUTPUT_DAMAGED", `The rerun will not replace ${output}: a later job has written it.`, {
    remedy: "To replace that job's result, submit the whole job again with --overwrite.",
  });
}

export function nameTakenError(output: string, name: string): HowdahError {
  const message = `The job cannot publish its files: ${output} holds ${name}, which the job did not write.`;
  return new HowdahError("OUTPUT_PROTECTED", message, { remedy: "Move it away, and run the job again." });
}
