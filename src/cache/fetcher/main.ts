// The fetcher process. It carries out one request in its working folder, and is cancelled by being killed.

import { deferred, type Deferred } from "../../util/deferred.ts";
import { toFailure } from "../../model/errors.ts";
import { isRemoteLocation } from "../../model/files/locations.ts";
import { preloadProxySupport } from "../../net/proxy.ts";
import { switchToAccount } from "../../system/accounts.ts";
import { closeInheritedDescriptors } from "../../system/processes/descriptors.ts";
import { executeFetcherRequest } from "./execute.ts";
import type { FetcherCallbacks, FromFetcher, ToFetcher } from "./protocol.ts";

const PROGRESS_INTERVAL_MS = 100;

/**
 * The end of the queue of calls to the parent. Replies have no ids, so only one call may be open, and a source that
 * reads ahead can ask for a route while the writer asks for space.
 */
let lastCall: Promise<unknown> = Promise.resolve();
let pendingReply: Deferred<unknown> | undefined;
let receivedBytes = 0;
let reportedAtMs = -Infinity;
let progressTimer: NodeJS.Timeout | undefined;

function send(message: FromFetcher): void {
  process.send!(message, () => {}); // A send fails if the parent has gone, and `disconnect` then ends this process.
}

function reportProgress(): void {
  clearTimeout(progressTimer);
  progressTimer = undefined;
  reportedAtMs = performance.now();
  send({ kind: "progress", receivedBytes });
}

function callParent<T>(message: FromFetcher): Promise<T> {
  lastCall = lastCall.then(() => {
    pendingReply = deferred<unknown>();
    send(message);
    return pendingReply.promise;
  });
  return lastCall as Promise<T>;
}

const callbacks: FetcherCallbacks = {
  signal: new AbortController().signal,
  requestSpace: (minBytes, maxBytes) => callParent({ kind: "requestSpace", minBytes, maxBytes }),
  nextRoute: (lastWasRefused) => callParent({ kind: "nextRoute", lastWasRefused }),
  onRetry: (reason) => send({ kind: "retrying", reason }),
  // This callback reads the clock, because a long stretch of unpacking lets no timer fire.
  progress(bytes = receivedBytes) {
    receivedBytes = bytes;
    if (performance.now() - reportedAtMs >= PROGRESS_INTERVAL_MS) reportProgress();
    else progressTimer ??= setTimeout(reportProgress, PROGRESS_INTERVAL_MS);
  },
};

async function handleRequest({ request, account }: ToFetcher & { kind: "request" }): Promise<void> {
  const sources = request.kind === "probe" ? request.routes.map(({ url }) => url) : [request.label];
  // Libraries are loaded first, because the account may not be able to read Howdah's own files.
  for (const source of sources.filter(isRemoteLocation)) {
    const { loadStoreClass } = await import("../../storage/store-registry.ts");
    await loadStoreClass(source);
  }
  if (account && sources.some((source) => /^https?:/i.test(source))) await preloadProxySupport();
  if (account) switchToAccount(account);
  process.umask(0o022);
  const result = await executeFetcherRequest(request, ".", callbacks);
  reportProgress();
  send({ kind: "done", result });
}

closeInheritedDescriptors();
process.on("disconnect", () => process.exit(1));
process.on("message", (message: ToFetcher) => {
  if (message.kind === "reply") return pendingReply?.resolve(message.value);
  handleRequest(message).catch((error: unknown) => send({ kind: "failed", failure: toFailure(error) }));
});
