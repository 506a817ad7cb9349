// Renewing and cancelling delegation tokens. A secure NameNode takes these requests only from a Kerberos principal.

import { execFile } from "node:child_process";
import type { HdfsAccess } from "../../model/store-access.ts";
import { HowdahError } from "../../model/errors.ts";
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
  /** Whom tokens must name as their renewer. */
  renewer: string;
  /** Sign in with this process's Kerberos ticket, through curl. */
  kerberos: boolean;
}

/** Resolves to the time at which it now expires. */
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
    parameters: { token: access.token! },
    isTokenOperation: true,
  };
  if (!kerberos) return (await hdfs.requestJson<object>(root, operation).finally(() => hdfs.close()))!;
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

/** The address has the token in it, so it goes to curl's stdin. With a status of 0, the body says what went wrong. */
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
    curl.stdin!.on("error", () => {}).end(`url = ${JSON.stringify(url.href)}\n`);
  });
}
