// The form in which a spec is kept in the tracker's database and in local history.
//
// To change the meaning or the shape of a stored field, add a function to `UPGRADES`. A new optional field needs none.

import { howdahError } from "./errors.ts";
import type { JobSpec } from "./spec.ts";

/** A spec as some release stored it. Release 0.1 wrote no `version`, and its specs are of version 1. */
export interface StoredSpec {
  version?: number;
  kind: string;
}

type SpecUpgrade = (spec: object) => object;

/** The function at index N turns a spec of version N + 1 into one of version N + 2. */
const UPGRADES: readonly SpecUpgrade[] = [];

export const SPEC_VERSION = UPGRADES.length + 1;

export const toStoredSpec = (spec: JobSpec): StoredSpec => ({ version: SPEC_VERSION, ...spec });

export const isFromLaterRelease = ({ version = 1 }: StoredSpec): boolean => version > SPEC_VERSION;

/** Turns a stored spec of any version up to the current one into a current spec. Throws for a later version. */
export function upgradeStoredSpec(stored: StoredSpec): JobSpec {
  const { version = 1, ...fields } = stored;
  if (isFromLaterRelease(stored))
    throw howdahError(
      "UNSUPPORTED",
      `A later release of Howdah stored this job. Its spec has version ${version}, and this release reads up to version ${SPEC_VERSION}.`,
      "Use that release or a newer one.",
    );
  let spec: object = fields;
  for (const upgrade of UPGRADES.slice(version - 1)) spec = upgrade(spec);
  return spec as JobSpec;
}

export const serializeSpec = (spec: JobSpec): string => JSON.stringify(toStoredSpec(spec));

export const parseStoredSpec = (text: string): JobSpec => upgradeStoredSpec(JSON.parse(text) as StoredSpec);
