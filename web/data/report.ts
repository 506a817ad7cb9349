import type { JobReport, JobSnapshot } from "../../src/protocol/insight.ts";

/** Set in a file that `--report` wrote. The page then shows only that, and calls nobody. */
export const report = JSON.parse(document.getElementById("report")?.textContent ?? "null") as JobReport | null;

export const snapshotOf = (job: string): JobSnapshot | undefined =>
  report?.snapshots.find(({ details }) => details.id === job);
