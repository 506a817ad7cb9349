import type { JobReport, JobSnapshot } from "../../src/protocol/report.ts";

/** Set in a file that `--report` wrote. The page then shows only that, and calls nobody. */
export const embeddedReport = JSON.parse(
  document.getElementById("report")?.textContent ?? "null",
) as JobReport | null;

export const findReportSnapshot = (job: string): JobSnapshot | undefined =>
  embeddedReport?.snapshots.find(({ details }) => details.id === job);
