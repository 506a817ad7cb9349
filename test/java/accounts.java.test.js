import { chownSync, mkdirSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { ALICE, clusterWithAccounts } from "../support/accounts.js";
import { clusterHome, faultsFor, startConsole } from "../support/java-cluster.js";
import { sandbox } from "../support/sandbox.js";

/** The time-out includes the start of a JVM. */
const TIMEOUT_MS = 20_000;

test("a Java job runs under its user's account, where a hung task is timed out and tried again", async () => {
  const { cluster, box, alice } = await clusterWithAccounts({ box: sandbox({ in: "a\n" }) });
  mkdirSync(box.path("alice"));
  const faults = faultsFor(box, "alice/out");
  for (const folder of [box.path("alice"), faults.folder]) chownSync(folder, ALICE, ALICE);
  const { submit } = await startConsole(box, await clusterHome(cluster, alice));

  faults.holdAt("r_000000_0.written");
  const job = await alice.jobs.wait(await submit("alice/out", { "mapreduce.task.timeout": TIMEOUT_MS }));
  expect(job).toMatchObject({ state: "SUCCEEDED", failures: [{ failure: { code: "TIMED_OUT" } }] });
  expect(box.list("alice/out/side")).toEqual(["r_000000_1"]);
  for (const name of ["", "_SUCCESS", "part-r-00000"])
    expect(statSync(box.path(`alice/out/${name}`)).uid).toBe(ALICE);

  const refused = await alice.jobs.wait(await submit("in-a-folder-of-root"));
  expect(refused.state).toBe("FAILED");
  expect(refused.failures[0].failure.message).toMatch(/in-a-folder-of-root was denied/);
});
