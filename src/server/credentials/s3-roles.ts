// Renews a job's temporary S3 keys by assuming the role that the settings give its user.

import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import type { S3Access, S3Keys } from "../../model/store-access.ts";
import type { TrackerSettings } from "../config/schema.ts";

const STS_TIMEOUT_MS = 15_000;
/** The limit that STS sets on `RoleSessionName`. */
const MAX_SESSION_NAME_LENGTH = 64;

/** Finds the user's role, but only for a store of the role's own provider, so that its keys go nowhere else. */
export function findS3Role(user: string, { endpoint }: S3Access, { s3 }: TrackerSettings): string | undefined {
  const providerOf = (url: string | null | undefined) =>
    !url || /\.amazonaws\.com(\.cn)?$/.test(new URL(url).hostname) ? "aws" : new URL(url).origin;
  return providerOf(endpoint) === providerOf(s3.endpoint) && Object.hasOwn(s3.roles, user)
    ? s3.roles[user]
    : undefined;
}

/**
 * Calls STS with the tracker's own keys, which come from AWS's default chain and go only to the configured
 * endpoint.
 */
export async function assumeRole(
  role: string,
  { id, user }: SubmittedJob,
  { s3 }: TrackerSettings,
): Promise<S3Keys> {
  const { AssumeRoleCommand, STSClient } = await import("../../vendor/aws-credentials.ts");
  const sts = new STSClient({ region: s3.region, endpoint: s3.stsEndpoint ?? s3.endpoint, maxAttempts: 1 });
  try {
    const request = {
      RoleArn: role,
      RoleSessionName: `${id}-${user}`.slice(0, MAX_SESSION_NAME_LENGTH),
      DurationSeconds: Math.floor(s3.roleLife / 1000),
    };
    const { Credentials: keys } = await sts.send(new AssumeRoleCommand(request), {
      abortSignal: AbortSignal.timeout(STS_TIMEOUT_MS),
    });
    return {
      accessKeyId: keys!.AccessKeyId!,
      secretAccessKey: keys!.SecretAccessKey!,
      sessionToken: keys!.SessionToken!,
      expiresAt: keys!.Expiration!.toISOString(),
    };
  } finally {
    sts.destroy();
  }
}
