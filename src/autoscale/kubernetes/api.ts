import type { RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { errorMessage } from "../../model/errors.ts";
import { sendHttpRequest, type HttpResponse } from "../../net/http-client.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { KubeConfig } from "../../vendor/kubernetes.ts";

const TIMEOUT_MS = 30_000;
/**
 * The cluster that `KubeConfig` assumes if it finds no configuration. Howdah refuses this cluster, so that the workers'
 * token is never sent to whatever listens on that port.
 */
const LIBRARY_FALLBACK_CLUSTER = { name: "cluster", server: "http://localhost:8080" };
const API_PATHS = { jobs: "apis/batch/v1", pods: "api/v1", events: "api/v1", secrets: "api/v1" };

type ResourceKind = keyof typeof API_PATHS;
type Query = Record<string, string>;

class KubernetesApiError extends Error {
  status = 0;
}

/** A client for one namespace. It connects as `kubectl` would, or with the Pod's service account. */
export class KubernetesApi {
  readonly #chosenNamespace: string | undefined;
  readonly #abortSignals: AbortSignal[];
  #config: KubeConfig | undefined;

  /** `abortSignal` cancels the calls that are under way. */
  constructor(namespace?: string, abortSignal?: AbortSignal) {
    this.#abortSignals = abortSignal ? [abortSignal] : [];
    this.#chosenNamespace = namespace;
  }

  async list<T>(kind: ResourceKind, query: Query): Promise<T[]> {
    return ((await this.#send("GET", kind, "", query)) as { items: T[] }).items;
  }

  /** Creates an object. Strict validation makes Kubernetes reject a misspelt field, which it would otherwise drop. */
  async create(kind: ResourceKind, object: object): Promise<void> {
    await this.#send("POST", kind, "", { fieldValidation: "Strict" }, object);
  }

  /** Merges `changes` into an object. Resolves to false if there is no such object. */
  patch(kind: ResourceKind, name: string, changes: object): Promise<boolean> {
    return wasFound(this.#send("PATCH", kind, name, {}, changes));
  }

  /** Deletes an object. Kubernetes keeps listing the object until its dependents, such as a Job's Pods, have gone. */
  async remove(kind: ResourceKind, name: string): Promise<void> {
    await wasFound(this.#send("DELETE", kind, name, { propagationPolicy: "Foreground" }));
  }

  async #send(method: string, kind: ResourceKind, name: string, query: Query, body?: object): Promise<unknown> {
    this.#config ??= loadConfig();
    const config = this.#config;
    const server = config.getCurrentCluster()!.server.replace(/\/+$/, "");
    const namespace =
      this.#chosenNamespace ??
      (config.getContextObject(config.getCurrentContext())?.namespace?.trim() || "default");
    const path = [API_PATHS[kind], "namespaces", namespace, kind, encodeURIComponent(name)]
      .filter(Boolean)
      .join("/");
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const request = {
      method,
      headers: { "content-type": type },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([timeout, ...this.#abortSignals]),
    };
    let response: HttpResponse;
    let responseText: string;
    try {
      const connection: RequestOptions = {};
      await config.applyToHTTPSOptions(connection);
      const url = new URL(`${server}/${path}?${new URLSearchParams(query).toString()}`);
      response = await sendHttpRequest(url, request, connection);
      responseText = await text(response);
    } catch (error) {
      const why = timeout.aborted ? `no answer in ${TIMEOUT_MS / 1000} s` : errorMessage(error);
      throw new Error(`Kubernetes at ${server} cannot be reached: ${why}.`, { cause: error });
    }
    const status = response.statusCode;
    if (status < 300) return JSON.parse(responseText);
    // The configuration may have been given new credentials since it was read.
    if (status === 401) this.#config = undefined;
    throw Object.assign(
      new KubernetesApiError(`Kubernetes answered ${status}: ${parseErrorMessage(responseText)}`),
      { status },
    );
  }
}

function loadConfig(): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromDefault();
  } catch (error) {
    // After its first line, a parser's message quotes the file, secrets and all.
    throw new Error(`The tracker's kubeconfig cannot be read: ${errorMessage(error).split("\n")[0]}`, {
      cause: error,
    });
  }
  const cluster = config.getCurrentCluster();
  if (
    cluster &&
    !(cluster.name === LIBRARY_FALLBACK_CLUSTER.name && cluster.server === LIBRARY_FALLBACK_CLUSTER.server)
  )
    return config;
  throw new Error(
    "The tracker knows no Kubernetes cluster. Run it in a Pod, or set KUBECONFIG and a current context.",
  );
}

function parseErrorMessage(responseText: string): string {
  try {
    return (JSON.parse(responseText) as { message: string }).message.trim();
  } catch {
    return quoteExcerpt(responseText);
  }
}

async function wasFound(call: Promise<unknown>): Promise<boolean> {
  try {
    await call;
    return true;
  } catch (error) {
    if (error instanceof KubernetesApiError && error.status === 404) return false;
    throw error;
  }
}
