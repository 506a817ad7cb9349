import { requireTracker } from "../../connect.ts";
import { JOB_OPERAND } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { checkReportPath, writeReportFile } from "../../../client/html-report.ts";
import { openBackend } from "../../../run-job/choose-backend.ts";

export const report = defineCommand({
  summary: "Writes the page of a cluster's job as one HTML file.",
  operands: { job: JOB_OPERAND, path: { value: "FILE", description: "The file to write.", required: true } },

  async run({ job, path }, { terminal }) {
    await checkReportPath(path);
    const backend = await openBackend(requireTracker(), { onWarning: terminal.warn });
    await writeReportFile(path, await backend.snapshots(job));
  },
});
