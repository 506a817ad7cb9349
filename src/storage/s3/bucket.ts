// One bucket, through the AWS SDK. Every setting is given, so the SDK takes nothing from the machine that it runs on.

import { Agent as PlainAgent } from "node:http";
import { Agent as SecureAgent } from "node:https";
import type { S3Access } from "../../model/store-access.ts";
import { HowdahError } from "../../model/errors.ts";
import { pathInStore } from "../../model/files/locations.ts";
import { createS3Client, type S3Client } from "../../vendor/s3.ts";
import { TransientStoreError, withStoreRetries, toTlsError, type StoreRetryPolicy } from "../remote/retries.ts";

const CONNECT_TIMEOUT_MS = 10_000;
/**
 * Errors that mean that the server is busy, the bytes were damaged on the way, or the SDK has just learnt that this
 * clock is wrong.
 */
const TRANSIENT_ERROR_NAMES =
  /^(SlowDown|RequestTimeout|InternalError|OperationAborted|ConditionalRequestConflict|BadDigest|IncompleteBody|XAmzContentChecksumMismatch|RequestTimeTooSkewed)$/;

interface ServiceError extends Error {
  $metadata?: { httpStatusCode?: number };
}

export type S3Request<T> = (client: S3Client, target: { Bucket: string; Key: string }) => Promise<T>;

export const objectKeyOf = (path: string): string => pathInStore(path).slice(1);

export class S3Bucket {
  readonly root: string;
  readonly name: string;
  readonly access: S3Access;
  readonly retryPolicy: StoreRetryPolicy;
  readonly #agents = {
    httpAgent: new PlainAgent({ keepAlive: true }),
    httpsAgent: new SecureAgent({ keepAlive: true }),
  };
  #cachedClient: { client: S3Client; keys: S3Access["keys"] } | undefined;

  constructor(root: string, access: S3Access, retryPolicy: StoreRetryPolicy) {
    this.root = root;
    this.name = root.replace(/^\w+:\/\//, "");
    this.access = access;
    this.retryPolicy = retryPolicy;
  }

  send<T>(path: string, request: S3Request<T>): Promise<T>;
  /** Resolves to null if the answer has one of these statuses. */
  send<T>(path: string, request: S3Request<T>, expectedStatuses: number[]): Promise<T | null>;
  send<T>(path: string, request: S3Request<T>, expectedStatuses: number[] = []): Promise<T | null> {
    return withStoreRetries(path, this.retryPolicy, () => this.sendOnce(path, request, expectedStatuses));
  }

  async sendOnce<T>(path: string, request: S3Request<T>, expectedStatuses: number[]): Promise<T | null> {
    try {
      return await request(this.#getClient(), { Bucket: this.name, Key: objectKeyOf(path) });
    } catch (thrown) {
      const error = thrown as ServiceError;
      if (
        expectedStatuses.includes(error.$metadata?.httpStatusCode ?? 0) &&
        error.name !== "NoSuchBucket" &&
        !isExpiredTokenError(error)
      )
        return null;
      throw this.#translateError(error, path);
    }
  }

  accessDeniedError(path: string, reason: string): HowdahError {
    const { keys } = this.access;
    return new HowdahError(
      "PERMISSION_DENIED",
      `Access to ${path} was refused ${keys ? `for the key ${keys.accessKeyId}` : "without keys"} (${reason}).`,
      {
        remedy: keys
          ? "Check the keys, the endpoint, and what the bucket's policy allows them."
          : "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or fs.s3a.access.key and fs.s3a.secret.key.",
      },
    );
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  /** Returns the SDK's client. Each renewal of the keys gets a new client, which reuses the same connections. */
  #getClient(): S3Client {
    const { keys, endpoint, region, pathStyle } = this.access;
    if (this.#cachedClient && this.#cachedClient.keys === keys) return this.#cachedClient.client;

    const client = createS3Client({
      region,
      endpoint: endpoint ?? undefined,
      ignoreConfiguredEndpointUrls: true,
      forcePathStyle: pathStyle,
      followRegionRedirects: true,
      useFipsEndpoint: false,
      useDualstackEndpoint: false,
      defaultsMode: "legacy",
      // Howdah does all the retries itself, because the SDK would not retry a body that is cut short.
      maxAttempts: 1,
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      expectContinueHeader: false,
      credentials: { accessKeyId: "", secretAccessKey: "", ...keys },
      ...(!keys && { signer: { sign: async (request) => request } }),
      requestHandler: {
        ...this.#agents,
        connectionTimeout: Math.min(CONNECT_TIMEOUT_MS, this.retryPolicy.stallMs),
        socketTimeout: this.retryPolicy.stallMs,
      },
    });
    this.#cachedClient = { client, keys };
    return client;
  }

  #translateError(error: ServiceError, path: string): Error {
    const status = error.$metadata?.httpStatusCode;
    const server = this.access.endpoint ?? "Amazon S3";
    const reason = /^(Unknown(Error)?|Error|\d+)$/.test(error.name) ? `HTTP status ${status}` : error.name;
    if (status === undefined) return toTlsError(server, error) ?? error;
    const { expiresAt } = this.access.keys ?? {};
    // The answer to a HEAD has no body that could name the cause, so the keys' expiry time is checked too.
    if (
      isExpiredTokenError(error) ||
      ((status === 400 || status === 403) && Date.parse(expiresAt ?? "") < Date.now())
    ) {
      const expired = new HowdahError("CREDENTIALS_EXPIRED", `The temporary keys for ${this.root} have expired.`, {
        remedy:
          "Get new ones and submit again. On a cluster, an administrator can map a role to you, by which they are renewed.",
      });
      return new TransientStoreError("the keys have expired", expired); // Renewed keys may be on their way.
    }
    // 501 means "not implemented", which no retry changes. S3 can also send an error in the body of a 200.
    if (status >= 500 || status === 429 || status < 300 || TRANSIENT_ERROR_NAMES.test(error.name)) {
      if (status !== 501) return new TransientStoreError(reason);
    }
    if (status === 401 || status === 403) return this.accessDeniedError(path, reason);
    if (status === 412)
      return new HowdahError("STORE_REFUSED", `${path} was changed while it was being written.`, {
        remedy: "Look at what it holds now, and try again.",
      });
    if (error.name === "NoSuchBucket")
      return new HowdahError("STORE_REFUSED", `There is no bucket named ${this.name} at ${server}.`, {
        remedy: "Check its spelling, and the endpoint in AWS_ENDPOINT_URL or fs.s3a.endpoint.",
      });
    return new HowdahError(
      "STORE_REFUSED",
      `${server} refused a request for ${path} (${reason}): ${error.message.slice(0, 300)}`,
      {
        remedy: "Check the path, the endpoint and the region.",
      },
    );
  }
}

const isExpiredTokenError = ({ name }: Error) => /^(ExpiredToken|TokenRefreshRequired)/.test(name);
