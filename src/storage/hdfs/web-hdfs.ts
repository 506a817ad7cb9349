// The WebHDFS protocol: finding the active NameNode, following it to a DataNode, and reading its refusals.

import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { HdfsAccess } from "../../model/access.ts";
import { HowdahError, messageOf, systemCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { pathIn } from "../../model/locations.ts";
import { formatDuration } from "../../util/text.ts";
import { chunksOf } from "../content.ts";
import { Passing, retrying, untrusted, type Patience } from "../remote/retries.ts";
import type { Content } from "../store.ts";
import { exceptionIn, explain, type RemoteException } from "./exceptions.ts";

export interface Operation {
  method: "GET" | "PUT" | "POST" | "DELETE";
  op: string;
  parameters?: Record<string, string | number | boolean | undefined>;
  /** The exceptions that are an answer, and no failure. It is tried on their names and on their messages. */
  expected?: RegExp;
  /** A token cannot vouch for a request about itself. */
  isAboutToken?: boolean;
}

export class WebHdfs {
  readonly patience: Patience;
  readonly #access: HdfsAccess;
  readonly #agents = {
    "http:": new http.Agent({ keepAlive: true }),
    "https:": new https.Agent({ keepAlive: true }),
  };
  #active = 0;

  constructor(access: HdfsAccess, patience: Patience) {
    this.#access = access;
    this.patience = patience;
  }

  /** Null for an exception that was expected. */
  json<T>(path: string, operation: Operation): Promise<T | null> {
    return retrying(path, this.patience, async () => {
      const response = await this.#askNameNode(path, operation);
      const body = response && (await text(response));
      try {
        return body === null ? null : (JSON.parse(body || "{}") as T);
      } catch {
        throw explain({ exception: "", message: "", status: response!.statusCode! }, path, this.#access);
      }
    });
  }

  /** One try. Null if there is no such file. DataNodes that fail are added to `avoided`. */
  async read(
    path: string,
    offset: number,
    length: number | undefined,
    avoided = new Set<string>(),
  ): Promise<Readable | null> {
    const parameters = { offset, length, excludedatanodes: [...avoided].join() || undefined };
    const operation: Operation = { method: "GET", op: "OPEN", parameters, expected: /^FileNotFoundException$/ };
    const first = await this.#askNameNode(path, operation).catch((error: unknown) => {
      if (avoided.size === 0) throw error;
      avoided.clear();
      throw new Passing("no DataNode that has it answers");
    });
    // HttpFS, and a NameNode with an empty file, answer themselves.
    if (first?.statusCode !== 307) return first;
    const dataNode = this.#redirectIn(first, path);
    const response = await this.#send(dataNode, "GET").catch((error: unknown) => {
      avoided.add(dataNode.hostname);
      throw error;
    });
    return this.#checked(response, path, operation);
  }

  /** Replaces what is there, so a try that broke off can be repeated. Resolves to false if its folder is missing. */
  write(path: string, content: Content, makesFolders: boolean): Promise<boolean> {
    const parameters = { overwrite: true, createparent: makesFolders };
    const operation: Operation = { method: "PUT", op: "CREATE", parameters, expected: /^FileNotFoundException$/ };
    return retrying(path, this.patience, async () => {
      const first = await this.#askNameNode(path, operation);
      const second =
        first &&
        (await this.#checked(await this.#send(this.#redirectIn(first, path), "PUT", content), path, operation));
      second?.resume();
      return second !== null;
    });
  }

  /** Once a DataNode may have taken some of the bytes, it is not tried again, since that would add them twice. */
  append(path: string, content: Content): Promise<void> {
    const operation: Operation = { method: "POST", op: "APPEND" };
    return retrying(path, this.patience, async () => {
      const dataNode = this.#redirectIn((await this.#askNameNode(path, operation))!, path);
      try {
        const response = await this.#checked(await this.#send(dataNode, "POST", content), path, operation);
        response?.resume();
      } catch (error) {
        const isInUse = /^(AlreadyBeingCreated|RecoveryInProgress)Exception/.test(messageOf(error));
        if (isInUse || error instanceof HowdahError) throw error;
        throw new HowdahError("STORE_UNAVAILABLE", `Adding to ${path} broke off: ${messageOf(error)}.`, {
          remedy: "Look at the end of the file before you try again.",
        });
      }
    });
  }

  /** As the active NameNode would be asked. It may hold a token. */
  urlFor(
    path: string,
    { op, parameters, isAboutToken }: Operation,
    nameNode = this.#access.nameNodes[this.#active]!,
  ): URL {
    const { user, token } = this.#access;
    const identity = token && !isAboutToken ? { delegation: token } : { "user.name": user };
    // A plus in a path is a space to some releases, and a space in a query is a plus to URLSearchParams.
    const query = Object.entries({ op, ...identity, ...parameters }).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
    );
    const segments = pathIn(path).split("/").map(encodeURIComponent);
    return new URL(`${nameNode.replace(/\/+$/, "")}/webhdfs/v1${segments.join("/")}?${query.join("&")}`);
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  /** Asks each in turn, from the one that answered last. */
  async #askNameNode(path: string, operation: Operation): Promise<http.IncomingMessage | null> {
    const [{ nameNodes }, first] = [this.#access, this.#active];
    for (let turn = 1; ; turn++) {
      const index = (first + turn - 1) % nameNodes.length;
      try {
        const response = await this.#send(this.urlFor(path, operation, nameNodes[index]), operation.method);
        const answer = await this.#checked(response, path, operation);
        this.#active = index;
        return answer;
      } catch (error) {
        if (error instanceof HowdahError || turn === nameNodes.length) throw error;
      }
    }
  }

  async #checked(
    response: http.IncomingMessage,
    path: string,
    { expected }: Operation,
  ): Promise<http.IncomingMessage | null> {
    if (response.statusCode! < 300 || response.statusCode === 307) return response;
    const refusal: RemoteException = exceptionIn(response.statusCode!, await text(response));
    if (expected?.test(refusal.exception) || expected?.test(refusal.message)) return null;
    throw explain(refusal, path, this.#access);
  }

  #redirectIn(response: http.IncomingMessage, path: string): URL {
    response.resume();
    const { location = "" } = response.headers;
    const url = URL.canParse(location) ? new URL(location) : null;
    const isSecure = this.#access.nameNodes[this.#active]!.startsWith("https:");
    if (url?.protocol === "https:" || (url?.protocol === "http:" && !isSecure)) return url;
    throw new HowdahError(
      "STORE_REFUSED",
      `The NameNode did not send the request for ${path} on to a DataNode${isSecure ? " with TLS" : ""}.`,
      {
        remedy: "Check the address, and the cluster's dfs.http.policy.",
      },
    );
  }

  async #send(url: URL, method: string, content?: Content): Promise<http.IncomingMessage> {
    const { stallMs } = this.patience;
    const headers = {
      "x-xsrf-header": "howdah",
      "content-length": content?.size ?? 0,
      ...(content && { "content-type": "application/octet-stream" }),
    };
    const agent = this.#agents[url.protocol as "http:" | "https:"];
    const request = (url.protocol === "https:" ? https : http).request(url, {
      method,
      headers,
      agent,
      timeout: stallMs,
    });
    request.on("timeout", () => request.destroy(new Passing(`nothing came for ${formatDuration(stallMs)}`)));
    const body = Readable.from(content ? chunksOf(content, MiB) : [], { highWaterMark: 1 });
    body.on("error", (error) => request.destroy(error)).pipe(request);
    try {
      const [response] = (await once(request, "response")) as [http.IncomingMessage];
      request.on("error", () => {}); // From here on, the response reports it.
      // A DataNode may refuse before it has had the whole body.
      if (!request.writableEnded) response.on("close", () => request.writableEnded || request.destroy());
      return response;
    } catch (error) {
      if (systemCode(error)?.startsWith("HPE_"))
        throw new HowdahError("STORE_REFUSED", `${url.host} does not speak HTTP.`, {
          remedy:
            "WebHDFS is on the NameNode's web port, which is usually 9870, and not on the port of hdfs:// addresses.",
        });
      throw untrusted(url.origin, error) ?? error;
    }
  }
}
