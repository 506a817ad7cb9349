import { expect, test } from "vitest";
import { FailureGroups } from "../../src/tracker/failure-groups.ts";

test("a job's failures do not show the hints by which Howdah decides what to retry", () => {
  const shown = { code: "FETCH_FAILED", message: "The fetch failed.", remedy: "", stderr: "last words" };
  const groups = new FailureGroups();
  const reported = { ...shown, damagedMap: "attempt_1_0001_m_000000_0", isWorkersFault: true };
  groups.add(reported, { id: "attempt_1_0001_r_000000_0", kind: "reduce" }, "reduce 0");
  groups.markLastAbandoned();
  expect(groups.groups().map(({ failure }) => failure)).toStrictEqual([shown]);
});
