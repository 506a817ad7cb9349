import type { SignInLink } from "../../protocol/schemas/monitoring.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { TrackerConnection, type RetryOptions } from "./connection.ts";

/**
 * Requests a link that signs a browser in and opens `path` of the web UI, at an address that this machine can
 * reach.
 */
export async function requestSignInLink(
  access: TrackerAccess,
  path: string,
  options: RetryOptions = {},
): Promise<SignInLink> {
  const connection = new TrackerConnection(access, options);
  try {
    const { url, expiresAt } = await connection.json<SignInLink>({ method: "POST", path: "/sessions/links" });
    const link = new URL(url);
    // Any of several trackers serves the page, but only the one that answered is known to be up.
    const base = access.url.includes(",") ? link : access.url;
    return { url: new URL(path + link.hash, base).href, expiresAt };
  } finally {
    connection.close();
  }
}
