import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

export const generateSecret = (): string => randomBytes(32).toString("base64url");

/**
 * Hashes a secret for storage. Secrets are random and long, so a fast hash protects them as well as a slow one would.
 */
export const hashSecret = (secret: string): string => createHash("sha256").update(secret).digest("hex");

export function isSameSecret(presented: string, expected: string): boolean {
  return timingSafeEqual(Buffer.from(hashSecret(presented)), Buffer.from(hashSecret(expected)));
}

/** Returns an empty string if the request has no bearer token. */
export function parseBearerToken({ authorization = "" }: IncomingHttpHeaders): string {
  return /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? "";
}
