// Planting secrets, and searching for them.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { TestCluster } from "./cluster.js";
import { PROJECT } from "./sandbox.js";

/** Each planted secret starts with this, and goes on to say where it was planted. */
export const PLANTED = "Pl4nted";

/** Each secret in the text, with what surrounds it. */
export const secretsIn = (text) => text.match(new RegExp(`.{0,60}${PLANTED}.{0,30}`, "g")) ?? [];

/** Finds the secrets in every file below a folder, whatever its format. */
export function secretsBelow(folder, isSkipped = () => false) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !isSkipped(path))
    .flatMap((path) => secretsIn(readFileSync(path, "latin1")).map((found) => `${path}: ${found}`));
}

/** A failed local job and a tracker with another, as release 0.1.0 left them. */
export function storedByRelease() {
  const cluster = new TestCluster();
  const { box } = cluster;
  const archive = join(PROJECT, "test/fixtures/stored/secrets-0.1.0.tar.gz");
  execFileSync("tar", ["--no-same-owner", "-xzpmf", archive], { cwd: box.dir });
  box.env.XDG_STATE_HOME = box.path("home");
  for (const folder of ["home", "tracker"]) expect(secretsBelow(box.path(folder))).not.toEqual([]);
  return cluster;
}
