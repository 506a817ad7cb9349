// Renewing and cancelling delegation tokens. A secure NameNode takes these requests only from a Kerberos principal.

import { execFile } from "node:child_process";
import type { HdfsAccess } from "../../model/store-access.ts";
import { HowdahError } from "../../model/errors.ts";
import { assertDefined } from "../../util/assert.ts";
import {
  TransientStoreError,
  withStoreRetries,
  DEFAULT_STORE_RETRY_POLICY,
  type StoreRetryPolicy,
} from "../remote/retries.ts";
import { parseRemoteException, translateRemoteException } from "./remote-exceptions.ts";
import { WebHdfsClient, type WebHdfsOperation } from "./web-hdfs-client.ts";

const TOKEN_RETRY_POLICY: StoreRetryPolicy = { ...DEFAULT_STORE_RETRY_POLICY, retryMs: 0, stallMs: 5000 };

export interface TokenRenewer {
  /** The user that a token must name as its renewer. */
  renewer: string;
  /** Sign in with this process's Kerberos ticket, through curl. */
  kerberos: boolean;
}

/** Resolves to the token's new time of expiry. */
export async function renewDelegationToken(
  root: string,
  access: HdfsAccess,
  renewer: TokenRenewer,
): Promise<number> {
  const { long: expiresAtMs } = await sendTokenRequest("RENEWDELEGATIONTOKEN", root, access, renewer);
  if (typeof expiresAtMs === "number") return expiresAtMs;
  throw translateRemoteException({ status: 200, exception: "", message: "" }, root, access);
}

export async function cancelDelegationToken(
  root: string,
  access: HdfsAccess,
  renewer: TokenRenewer,
): Promise<void> {
  await sendTokenRequest("CANCELDELEGATIONTOKEN", root, access, renewer);
}

async function sendTokenRequest(
  op: string,
  root: string,
  access: HdfsAccess,
  { renewer, kerberos }: TokenRenewer,
): Promise<{ long?: unknown }> {
  const hdfs = new WebHdfsClient({ ...access, user: renewer }, TOKEN_RETRY_POLICY);
  const operation: WebHdfsOperation = {
    method: "PUT",
    op,
    parameters: { token: assertDefined(access.token, "only a token that exists is renewed or cancelled") },
    isTokenOperation: true,
  };
  if (!kerberos) {
    const response = await hdfs.requestJson<object>(root, operation).finally(() => hdfs.close());
    return assertDefined(response, "a request that expects no exception has a response");
  }
  return withStoreRetries(root, TOKEN_RETRY_POLICY, async () => {
    let lastError;
    for (const nameNode of access.nameNodes) {
      const { status, body } = await requestWithSpnego(hdfs.urlFor(root, operation, nameNode));
      if (status === 200) return JSON.parse(body || "{}") as object;
      lastError =
        status === 0
          ? new TransientStoreError(body)
          : translateRemoteException(parseRemoteException(status, body), root, access);
      if (lastError instanceof HowdahError) break;
    }
    throw lastError;
  });
}

/**
 * Sends a request through curl, because Node has no Kerberos. The URL holds the token, so it goes to curl's stdin. If
 * the status is 0, the body says why there was no response.
 */
function requestWithSpnego(url: URL): Promise<{ status: number; body: string }> {
  const authArguments = [
    "--disable",
    "--silent",
    "--show-error",
    "--globoff",
    "--negotiate",
    "--user",
    ":",
    "--request",
    "PUT",
  ];
  const requestArguments = [
    "--header",
    "x-xsrf-header: howdah",
    "--max-time",
    String(TOKEN_RETRY_POLICY.stallMs / 1000),
    "--write-out",
    "%{http_code}",
    "--config",
    "-",
  ];
  return new Promise((resolve) => {
    const curl = execFile("curl", [...authArguments, ...requestArguments], (error, stdout, stderr) =>
      resolve(
        error
          ? { status: 0, body: stderr.trim() || `curl could not be run (${error.code})` }
          : { status: Number(stdout.slice(-3)), body: stdout.slice(0, -3) },
      ),
    );
    // If curl exits without reading its stdin, the callback above reports why.
    curl.stdin!.on("error", () => {});
    curl.stdin!.end(`url = ${JSON.stringify(url.href)}\n`);
  });
}
