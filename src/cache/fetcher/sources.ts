// The kinds of place that a job's file can come from.

import { fileURLToPath } from "node:url";
import { isRemote } from "../../model/locations.ts";
import { copyFolder, fileBytes, probeFile } from "./file-source.ts";
import type { FetchLink, FetchOrder, Probe, ProbeOrder, Route } from "./protocol.ts";
import type { TreeWriter } from "./tree-writer.ts";

/** `url` is the first waiter's. A source that takes credentials asks `link` for a route before each request instead. */
interface Source {
  probe(route: Route, order: ProbeOrder, link: FetchLink): Promise<Probe>;
  bytes(url: string, order: FetchOrder, link: FetchLink): AsyncIterable<Buffer>;
  /** Without it, a probe never finds a folder. */
  copyFolder?(url: string, tree: TreeWriter, order: FetchOrder, link: FetchLink): Promise<void>;
}

/** A local job that ships only files loads no network code. */
const SOURCES: Record<"file" | "http" | "store", () => Promise<Source>> = {
  file: async () => ({
    probe: ({ url }, { avoid }, link) => probeFile(fileURLToPath(url), avoid, link),
    bytes: (url, order, link) => fileBytes(fileURLToPath(url), order, link),
    copyFolder: (url, tree, order, link) => copyFolder(fileURLToPath(url), tree, order, link),
  }),
  async http() {
    const { probeUrl, urlBytes } = await import("./http-source.ts");
    return {
      probe: (route, { stallMs }, link) => probeUrl(route, stallMs, link),
      bytes: (_url, order, link) => urlBytes(order, link),
    };
  },
  async store() {
    const { copyStoreFolder, probeStore, storeBytes } = await import("./store-source.ts");
    return {
      probe: (route, { stallMs }, link) => probeStore(route, stallMs, link),
      bytes: (_url, order, link) => storeBytes(order, link),
      copyFolder: (_url, tree, order, link) => copyStoreFolder(tree, order, link),
    };
  },
};

export function sourceFor(url: string): Promise<Source> {
  return SOURCES[isRemote(url) ? "store" : url.startsWith("file:") ? "file" : "http"]();
}
