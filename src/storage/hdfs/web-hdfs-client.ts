// The WebHDFS protocol: finding the active NameNode, following its redirect to a DataNode, and turning the
// RemoteExceptions that either one answers with into errors.

import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { HdfsAccess } from "../../model/store-access.ts";
import { HowdahError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { pathInStore } from "../../model/files/locations.ts";
import { HttpClient, type HttpResponse } from "../../net/http-client.ts";
import { assert } from "../../util/assert.ts";
import { formatDuration } from "../../util/text.ts";
import { readContentChunks } from "../file-content.ts";
import { TransientStoreError, withStoreRetries, toTlsError, type StoreRetryPolicy } from "../remote/retries.ts";
import type { FileContent } from "../store.ts";
import { parseRemoteException, translateRemoteException, type RemoteException } from "./remote-exceptions.ts";

export interface WebHdfsOperation {
  method: "GET" | "PUT" | "POST" | "DELETE";
  op: string;
  parameters?: Record<string, string | number | boolean | undefined>;
  /** Matches the names or messages of the exceptions that are a valid answer, and not a failure. */
  expected?: RegExp;
  /** Whether the request renews or cancels a token, and so cannot be authenticated by that token. */
  isTokenOperation?: boolean;
}

export class WebHdfsClient {
  readonly retryPolicy: StoreRetryPolicy;
  readonly #access: HdfsAccess;
  readonly #http = new HttpClient();
  #activeNameNodeIndex = 0;

  constructor(access: HdfsAccess, retryPolicy: StoreRetryPolicy) {
    this.#access = access;
    this.retryPolicy = retryPolicy;
  }

  /** Resolves to null for an expected exception. */
  requestJson<T>(path: string, operation: WebHdfsOperation): Promise<T | null> {
    return withStoreRetries(path, this.retryPolicy, async () => {
      const response = await this.#requestNameNode(path, operation);
      if (!response) return null;
      const body = await text(response);
      try {
        return JSON.parse(body || "{}") as T;
      } catch {
        throw translateRemoteException(
          { exception: "", message: "", status: response.statusCode },
          path,
          this.#access,
        );
      }
    });
  }

  /**
   * Opens a range of a file, without retries. Resolves to null if the file is missing. A DataNode that cannot be
   * reached is added to `excludedDataNodes`, so that the caller's next try goes to another. A DataNode that answers
   * with an exception is not.
   */
  async read(
    path: string,
    offset: number,
    length: number | undefined,
    excludedDataNodes = new Set<string>(),
  ): Promise<Readable | null> {
    const parameters = { offset, length, excludedatanodes: [...excludedDataNodes].join() || undefined };
    const operation: WebHdfsOperation = {
      method: "GET",
      op: "OPEN",
      parameters,
      expected: /^FileNotFoundException$/,
    };
    const first = await this.#requestNameNode(path, operation).catch((error: unknown) => {
      if (excludedDataNodes.size === 0) throw error;
      // The NameNode fails the request if every replica is excluded. The DataNodes may recover, so the next try
      // starts again with all of them.
      excludedDataNodes.clear();
      throw new TransientStoreError("no DataNode that has the file answers");
    });
    // HttpFS, and a NameNode with an empty file, answer without a redirect.
    if (first?.statusCode !== 307) return first;
    const dataNode = this.#parseRedirect(first, path);
    const response = await this.#send(dataNode, "GET").catch((error: unknown) => {
      excludedDataNodes.add(dataNode.hostname);
      throw error;
    });
    return this.#checkResponse(response, path, operation);
  }

  /**
   * Creates or overwrites a file, so an interrupted upload can be retried. Resolves to false if its folder is
   * missing.
   */
  write(path: string, content: FileContent, createsParents: boolean): Promise<boolean> {
    const parameters = { overwrite: true, createparent: createsParents };
    const operation: WebHdfsOperation = {
      method: "PUT",
      op: "CREATE",
      parameters,
      expected: /^FileNotFoundException$/,
    };
    return withStoreRetries(path, this.retryPolicy, async () => {
      const redirect = await this.#requestNameNode(path, operation);
      if (!redirect) return false;
      const dataNode = this.#parseRedirect(redirect, path);
      const response = await this.#checkResponse(await this.#send(dataNode, "PUT", content), path, operation);
      response?.resume();
      return response !== null;
    });
  }

  /** Appends to a file. There is no retry once a DataNode may have taken some bytes, which would be added twice. */
  append(path: string, content: FileContent): Promise<void> {
    const operation: WebHdfsOperation = { method: "POST", op: "APPEND" };
    return withStoreRetries(path, this.retryPolicy, async () => {
      const redirect = await this.#requestNameNode(path, operation);
      assert(redirect, "a request that expects no exception has a response");
      const dataNode = this.#parseRedirect(redirect, path);
      try {
        const response = await this.#checkResponse(await this.#send(dataNode, "POST", content), path, operation);
        response?.resume();
      } catch (error) {
        const isInUse = /^(AlreadyBeingCreated|RecoveryInProgress)Exception/.test(errorMessage(error));
        if (isInUse || error instanceof HowdahError) throw error;
        throw new HowdahError(
          "STORE_UNAVAILABLE",
          `Appending to ${path} was interrupted: ${errorMessage(error)}.`,
          {
            remedy: "Look at the end of the file before you try again.",
          },
        );
      }
    });
  }

  /** Returns the URL of an operation, by default on the active NameNode. The URL may hold a token, so never log it. */
  urlFor(
    path: string,
    { op, parameters, isTokenOperation }: WebHdfsOperation,
    nameNode = this.#access.nameNodes[this.#activeNameNodeIndex]!,
  ): URL {
    const { user, token } = this.#access;
    const identity = token && !isTokenOperation ? { delegation: token } : { "user.name": user };
    // Everything is percent-encoded by hand. `URLSearchParams` would write a space as "+", and `URL` would leave a "+"
    // in the path, which some Hadoop releases decode as a space.
    const query = Object.entries({ op, ...identity, ...parameters }).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
    );
    const segments = pathInStore(path).split("/").map(encodeURIComponent);
    return new URL(`${nameNode.replace(/\/+$/, "")}/webhdfs/v1${segments.join("/")}?${query.join("&")}`);
  }

  close(): void {
    this.#http.close();
  }

  /** Asks each NameNode in turn, starting with the one that answered last. */
  async #requestNameNode(path: string, operation: WebHdfsOperation): Promise<HttpResponse | null> {
    const { nameNodes } = this.#access;
    const first = this.#activeNameNodeIndex;
    for (let tryNumber = 1; ; tryNumber++) {
      const index = (first + tryNumber - 1) % nameNodes.length;
      try {
        const response = await this.#send(this.urlFor(path, operation, nameNodes[index]), operation.method);
        const checkedResponse = await this.#checkResponse(response, path, operation);
        this.#activeNameNodeIndex = index;
        return checkedResponse;
      } catch (error) {
        if (error instanceof HowdahError || tryNumber === nameNodes.length) throw error;
      }
    }
  }

  async #checkResponse(
    response: HttpResponse,
    path: string,
    { expected }: WebHdfsOperation,
  ): Promise<HttpResponse | null> {
    if (response.statusCode < 300 || response.statusCode === 307) return response;
    const remoteException: RemoteException = parseRemoteException(response.statusCode, await text(response));
    if (expected?.test(remoteException.exception) || expected?.test(remoteException.message)) return null;
    throw translateRemoteException(remoteException, path, this.#access);
  }

  #parseRedirect(response: HttpResponse, path: string): URL {
    response.resume();
    const { location = "" } = response.headers;
    const url = URL.canParse(location) ? new URL(location) : null;
    const isSecure = this.#access.nameNodes[this.#activeNameNodeIndex]!.startsWith("https:");
    if (url?.protocol === "https:" || (url?.protocol === "http:" && !isSecure)) return url;
    throw new HowdahError(
      "STORE_REFUSED",
      `The NameNode did not send the request for ${path} on to a DataNode${isSecure ? " with TLS" : ""}.`,
      {
        remedy: "Check the address, and the cluster's dfs.http.policy.",
      },
    );
  }

  async #send(url: URL, method: string, content?: FileContent): Promise<HttpResponse> {
    const { stallMs } = this.retryPolicy;
    const headers = {
      "x-xsrf-header": "howdah",
      "content-length": content?.size ?? 0,
      ...(content && { "content-type": "application/octet-stream" }),
    };
    const body = content && Readable.from(readContentChunks(content, MiB), { highWaterMark: 1 });
    const createError = () => new TransientStoreError(`nothing came for ${formatDuration(stallMs)}`);
    try {
      return await this.#http.send(url, { method, headers, body, idleTimeout: { ms: stallMs, createError } });
    } catch (error) {
      // The error codes of Node's HTTP parser start with HPE_.
      if (systemErrorCode(error)?.startsWith("HPE_"))
        throw new HowdahError("STORE_REFUSED", `${url.host} does not speak HTTP.`, {
          remedy:
            "WebHDFS is on the NameNode's web port, which is usually 9870, and not on the port of hdfs:// addresses.",
        });
      throw toTlsError(url.origin, error) ?? error;
    }
  }
}
