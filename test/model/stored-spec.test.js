import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseStoredSpec, serializeSpec, SPEC_VERSION, upgradeStoredSpec } from "../../src/model/stored-spec.ts";
import { jobSpec } from "../../src/protocol/schemas/spec.ts";
import { PROJECT } from "../support/sandbox.js";

/** The spec in the local job record that release 0.1.0 stored. */
function specStoredByRelease() {
  const archive = join(PROJECT, "test/fixtures/stored/schema-2.tar.gz");
  const tar = (...args) => execFileSync("tar", ["-zf", archive, ...args], { encoding: "utf8" });
  const [record] = tar("-t").match(/^.*\/jobs\/job_\w+\.json$/m);
  return JSON.parse(tar("-xO", record)).recipe.spec;
}

test("a spec that release 0.1.0 stored has no version, and is read as version 1", () => {
  const stored = specStoredByRelease();
  expect(stored).not.toHaveProperty("version");
  expect(upgradeStoredSpec(stored)).toMatchObject({ kind: "command", files: [{ name: "shipped" }] });
  expect(upgradeStoredSpec(stored)).toEqual(upgradeStoredSpec({ ...stored, version: 1 }));
});

test("a spec is stored with its version, and is read back as one that can be submitted again", () => {
  const spec = jobSpec.parse({ kind: "command", command: ["true"] });
  const text = serializeSpec(spec);
  expect(JSON.parse(text).version).toBe(SPEC_VERSION);
  expect(jobSpec.parse(parseStoredSpec(text))).toEqual(spec);
});

test("a spec that a later release stored is refused", () => {
  expect(() => upgradeStoredSpec({ kind: "command", version: SPEC_VERSION + 1 })).toThrow(
    expect.objectContaining({ code: "UNSUPPORTED", message: expect.stringContaining("A later release") }),
  );
});
