import type { JobReport, JobSnapshot } from "../../src/protocol/report.ts";

/** The data in a file that `--report` wrote. When it is present, the page shows only that and makes no requests. */
export const embeddedReport = JSON.parse(
  document.getElementById("report")?.textContent ?? "null",
) as JobReport | null;

export const findReportSnapshot = (job: string): JobSnapshot | undefined =>
  embeddedReport?.snapshots.find(({ details }) => details.id === job);
