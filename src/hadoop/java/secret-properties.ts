// A shipped file is cached on workers' disks as it is, so a property that may be a secret never goes into one.

import { findSecrets, isCredentialName } from "../../model/secrets/detection.ts";
import type { HadoopProperties } from "../conf/properties.ts";

const STORE_KEY_NAME = /^(fs|dfs|hadoop|ssl)\..*(key|\.sas\.)|[.-]auth$/i;
/** A longer value is a serialized plan or a schema, and not a URL or a command with a password in it. */
const MAX_SEARCHED_CHARACTERS = 2000;

export function mayBeSecret(name: string, value: string): boolean {
  if (isCredentialName(name) || STORE_KEY_NAME.test(name)) return true;
  return value.length <= MAX_SEARCHED_CHARACTERS && findSecrets(value, "command").length > 0;
}

/**
 * Divides a job's properties between its job.xml and its credentials. The site's keys for S3 go to neither, because a
 * job gets keys only for the buckets that it uses. `chosen` has those of `all` that are not Hadoop's defaults.
 */
export function separateSecrets(
  all: Record<string, string>,
  chosen: Record<string, string>,
  site: HadoopProperties,
): { plain: Record<string, string>; secret: Record<string, string> } {
  const secrets = Object.entries(chosen).filter(([name, value]) => mayBeSecret(name, value));
  const secretNames = new Set(secrets.map(([name]) => name));
  const isSiteS3Key = (name: string) => /^fs\.s3[an]?\./.test(name) && site.getRaw(name) === chosen[name];
  return {
    plain: Object.fromEntries(Object.entries(all).filter(([name]) => !secretNames.has(name))),
    secret: Object.fromEntries(secrets.filter(([name]) => !isSiteS3Key(name))),
  };
}
