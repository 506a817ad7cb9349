import { JOB_OPERAND, JSON_OPTION } from "../../options/common-options.ts";
import { printJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";
import { PROPERTY_HINTS } from "../../../hadoop/streaming/job-outcome.ts";
import { traitsOf } from "../../../model/job-kinds.ts";
import type { JobStatus } from "../../../model/job-status.ts";
import { printFailures } from "../../../terminal/failures.ts";
import { showProgress } from "../../../terminal/progress.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

const RETRY_TIMEOUT_MS = 60_000;

export const wait = defineCommand({
  summary: "Waits for a job to end.",
  description: "The exit code is 0 only if the job succeeded.",
  operands: { job: JOB_OPERAND },
  options: { local: LOCAL_OPTION, json: JSON_OPTION },

  async run(values, { terminal }) {
    const backend = await selectBackend(values, terminal, RETRY_TIMEOUT_MS);
    let stopProgress: (() => void) | undefined;
    let latest: JobStatus;
    const details = await backend
      .wait(values.job, {
        onProgress(now) {
          latest = now;
          stopProgress ??= showProgress(
            terminal,
            traitsOf(now).mapTaskNoun === "task" ? "tasks" : "map",
            () => latest,
          );
        },
      })
      .finally(() => stopProgress?.());
    printFailures(details, terminal, { hints: traitsOf(details).followsHadoopConventions ? PROPERTY_HINTS : {} });
    if (values.json) printJson(details);
    else terminal.print(`${details.id} ${details.state}\n`);
    return Number(details.state !== "SUCCEEDED");
  },
});
