// Carries out a fetcher's request: probes some sources, or fetches one into a folder.

import { createHash, type Hash } from "node:crypto";
import { lstatSync, readdirSync } from "node:fs";
import { systemErrorCode, withErrorPath } from "../../model/errors.ts";
import { checksumMismatchError } from "../../model/files/shipped-files.ts";
import { assert, assertDefined } from "../../util/assert.ts";
import { scanFolder, type FolderScan } from "./folder-scan.ts";
import { digestOfFolder, hashChunks } from "./digests.ts";
import {
  CONTENT_NAME,
  type FetcherCallbacks,
  type FetchRequest,
  type FetcherRequest,
  type SourceProbe,
  type ProbeRequest,
  type FetcherResult,
} from "./protocol.ts";
import { FetchRetrier, RestartDownloadError } from "./retries.ts";
import { loadSourceReader } from "./sources.ts";
import { TreeWriter } from "./tree-writer.ts";

const PROBE_CONCURRENCY = 8;

/** Runs a probe or a fetch. A fetch fills `folder`, which must be empty. */
export function executeFetcherRequest<TRequest extends FetcherRequest>(
  request: TRequest,
  folder: string,
  callbacks: FetcherCallbacks,
): Promise<FetcherResult<TRequest>> {
  const result = request.kind === "probe" ? probeAll(request, callbacks) : fetchInto(request, folder, callbacks);
  return result as Promise<FetcherResult<TRequest>>;
}

async function probeAll(request: ProbeRequest, callbacks: FetcherCallbacks): Promise<SourceProbe[]> {
  const probes: SourceProbe[] = [];
  const queue = request.routes.entries();
  const probeSome = async () => {
    for (const [index, route] of queue) {
      const reader = await loadSourceReader(route.url);
      probes[index] = await reader.probe(route, request, callbacks);
    }
  };
  await Promise.all(Array.from({ length: PROBE_CONCURRENCY }, probeSome));
  return probes;
}

async function fetchInto(request: FetchRequest, folder: string, callbacks: FetcherCallbacks): Promise<FolderScan> {
  const restarts = new FetchRetrier(request.label, callbacks);
  for (;;) {
    const tree = new TreeWriter(folder, request, callbacks);
    try {
      const hash = request.needsDigest && !request.isFolder ? createHash("sha256") : null;
      await writeContent(tree, request, hash, callbacks);
      await tree.finish();
      const scan = await scanFolder(folder, {
        readdir(path) {
          callbacks.progress();
          return readdirSync(path);
        },
        lstat: (path) => lstatSync(path),
      });
      if (!request.needsDigest) return scan;
      return { ...scan, digest: hash?.digest("hex") ?? (await digestOfFolder(folder, callbacks)) };
    } catch (error) {
      tree.close();
      if (systemErrorCode(error) === "ENOSPC" || systemErrorCode(error) === "EDQUOT")
        throw withErrorPath(error, `the cache's copy of ${request.label}`);
      if (!(error instanceof RestartDownloadError)) throw error;
      tree.clear();
      await restarts.backOff(error.cause);
    }
  }
}

async function writeContent(
  tree: TreeWriter,
  request: FetchRequest,
  hash: Hash | null,
  callbacks: FetcherCallbacks,
): Promise<void> {
  const route = await callbacks.nextRoute(false);
  const { url } = assertDefined(route, "a download starts with a route that has not been refused");
  const source = await loadSourceReader(url);
  if (request.isFolder) {
    assert(source.copyFolder !== undefined, "only a source that can copy a folder finds one");
    return source.copyFolder(url, tree, request, callbacks);
  }
  let bytes = source.bytes(url, request, callbacks);
  if (hash) bytes = hashChunks(bytes, hash);
  if (request.sha256 !== null) bytes = verifyChecksum(bytes, request.sha256, request.label);
  if (request.archive === "tar") {
    const { unpackTar } = await import("./unpack-tar.ts");
    return unpackTar(bytes, tree, request.label);
  }
  if (request.archive === "zip") {
    const { unpackZip } = await import("./unpack-zip.ts");
    return unpackZip(bytes, tree, request);
  }
  // As in Hadoop, a shipped file is executable whatever its mode was.
  await tree.writeFile(CONTENT_NAME, { bytes: request.bytes ?? 0, isExecutable: true }, bytes);
}

async function* verifyChecksum(
  source: AsyncIterable<Buffer>,
  sha256: string,
  label: string,
): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  yield* hashChunks(source, hash);
  const actual = hash.digest("hex");
  if (actual !== sha256) throw checksumMismatchError(label, actual, sha256);
}
