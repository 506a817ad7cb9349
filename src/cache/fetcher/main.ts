// The fetcher process. It obeys one order, in its working folder, and is cancelled by being killed.

import { deferred, type Deferred } from "../../util/deferred.ts";
import { toFailure } from "../../model/errors.ts";
import { isRemoteLocation } from "../../model/files/locations.ts";
import { preloadProxySupport } from "../../net/proxy.ts";
import { switchToAccount } from "../../system/accounts.ts";
import { closeInheritedDescriptors } from "../../system/processes/descriptors.ts";
import { executeFetcherRequest } from "./execute.ts";
import type { FetcherCallbacks, FromFetcher, ToFetcher } from "./protocol.ts";

const PROGRESS_INTERVAL_MS = 100;

const send = (message: FromFetcher) => void process.send!(message, () => {});
/** A transfer can ask for room while its source, which reads ahead, asks for a route. So questions take turns. */
let lastCall: Promise<unknown> = Promise.resolve();
let pendingReply: Deferred<unknown> | undefined;
let receivedBytes = 0;
let reportedAtMs = -Infinity;
let progressTimer: NodeJS.Timeout | undefined;

function reportProgress(): void {
  clearTimeout(progressTimer);
  [progressTimer, reportedAtMs] = [undefined, performance.now()];
  send({ kind: "progress", receivedBytes });
}

function callParent<T>(message: FromFetcher): Promise<T> {
  return (lastCall = lastCall.then(() => {
    send(message);
    return (pendingReply = deferred<unknown>()).promise;
  })) as Promise<T>;
}

const callbacks: FetcherCallbacks = {
  signal: new AbortController().signal,
  requestSpace: (least, most) => callParent({ kind: "room", least, most }),
  nextRoute: (lastWasRefused) => callParent({ kind: "route", lastWasRefused }),
  onRetry: (reason) => send({ kind: "retrying", reason }),
  // It reads the clock, because a long stretch of unpacking lets no timer fire.
  progress(bytes = receivedBytes) {
    receivedBytes = bytes;
    if (performance.now() - reportedAtMs >= PROGRESS_INTERVAL_MS) reportProgress();
    else progressTimer ??= setTimeout(reportProgress, PROGRESS_INTERVAL_MS);
  },
};

async function handleRequest({ order: request, account }: Extract<ToFetcher, { order: unknown }>): Promise<void> {
  const sources = request.kind === "probe" ? request.routes.map(({ url }) => url) : [request.label];
  for (const source of sources.filter(isRemoteLocation))
    await (await import("../../storage/store-registry.ts")).loadStoreClass(source);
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
  if ("answer" in message) return pendingReply?.resolve(message.answer);
  handleRequest(message).catch((error: unknown) => send({ kind: "failed", failure: toFailure(error) }));
});
