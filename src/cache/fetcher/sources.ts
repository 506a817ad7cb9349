// The kinds of place that a job's file can come from.

import { fileURLToPath } from "node:url";
import { isRemoteLocation } from "../../model/files/locations.ts";
import { copyFolder, readFileSource, probeFile } from "./file-source.ts";
import type { FetcherCallbacks, FetchRequest, SourceProbe, ProbeRequest, SourceRoute } from "./protocol.ts";
import type { TreeWriter } from "./tree-writer.ts";

/**
 * Reads one kind of source. `url` comes from the first waiting job. A source that takes credentials ignores `url`, and
 * calls `nextRoute` before each request.
 */
interface SourceReader {
  probe(route: SourceRoute, request: ProbeRequest, callbacks: FetcherCallbacks): Promise<SourceProbe>;
  bytes(url: string, request: FetchRequest, callbacks: FetcherCallbacks): AsyncIterable<Buffer>;
  /** Absent for a source whose probe never finds a folder. */
  copyFolder?(url: string, tree: TreeWriter, request: FetchRequest, callbacks: FetcherCallbacks): Promise<void>;
}

/** The readers are loaded on first use, so that a local job that ships only files loads no network code. */
const SOURCE_READERS: Record<"file" | "http" | "store", () => Promise<SourceReader>> = {
  file: async () => ({
    probe: ({ url }, { avoid }, callbacks) => probeFile(fileURLToPath(url), avoid, callbacks),
    bytes: (url, request, callbacks) => readFileSource(fileURLToPath(url), request, callbacks),
    copyFolder: (url, tree, request, callbacks) => copyFolder(fileURLToPath(url), tree, request, callbacks),
  }),
  async http() {
    const { probeUrl, readHttpSource } = await import("./http-source.ts");
    return {
      probe: (route, { stallMs }, callbacks) => probeUrl(route, stallMs, callbacks),
      bytes: (_url, request, callbacks) => readHttpSource(request, callbacks),
    };
  },
  async store() {
    const { copyStoreFolder, probeStore, readStoreSource } = await import("./store-source.ts");
    return {
      probe: (route, { stallMs }, callbacks) => probeStore(route, stallMs, callbacks),
      bytes: (_url, request, callbacks) => readStoreSource(request, callbacks),
      copyFolder: (_url, tree, request, callbacks) => copyStoreFolder(tree, request, callbacks),
    };
  },
};

export function loadSourceReader(url: string): Promise<SourceReader> {
  if (isRemoteLocation(url)) return SOURCE_READERS.store();
  return url.startsWith("file:") ? SOURCE_READERS.file() : SOURCE_READERS.http();
}
