import { requireTracker } from "../../connect.ts";
import { JOB_OPERAND } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { checkReportPath, writeClusterJobReport } from "../../../client/html-report.ts";

export const report = defineCommand({
  summary: "Writes the page of a cluster's job as one HTML file.",
  operands: { job: JOB_OPERAND, path: { value: "FILE", description: "The file to write.", required: true } },

  async run({ job, path }) {
    await checkReportPath(path);
    await writeClusterJobReport(path, requireTracker(), job);
  },
});
