// The fetcher process. It obeys one order, in its working folder, and is cancelled by being killed.

import { deferred, type Deferred } from "../../util/deferred.ts";
import { toFailure } from "../../model/errors.ts";
import { isRemote } from "../../model/locations.ts";
import { becomeAccount } from "../../system/accounts.ts";
import { closeInheritedDescriptors } from "../../system/processes/descriptors.ts";
import { perform } from "./perform.ts";
import type { FetchLink, FromFetcher, ToFetcher } from "./protocol.ts";

const PROGRESS_MS = 100;

const send = (message: FromFetcher) => void process.send!(message, () => {});
/** A transfer can ask for room while its source, which reads ahead, asks for a route. So questions take turns. */
let lastQuestion: Promise<unknown> = Promise.resolve();
let answer: Deferred<unknown> | undefined;
let receivedBytes = 0;
let toldAtMs = -Infinity;
let teller: NodeJS.Timeout | undefined;

function tellProgress(): void {
  clearTimeout(teller);
  [teller, toldAtMs] = [undefined, performance.now()];
  send({ kind: "progress", receivedBytes });
}

function ask<T>(question: FromFetcher): Promise<T> {
  return (lastQuestion = lastQuestion.then(() => {
    send(question);
    return (answer = deferred<unknown>()).promise;
  })) as Promise<T>;
}

const link: FetchLink = {
  signal: new AbortController().signal,
  room: (least, most) => ask({ kind: "room", least, most }),
  route: (lastWasRefused) => ask({ kind: "route", lastWasRefused }),
  retrying: (reason) => send({ kind: "retrying", reason }),
  // It reads the clock, because a long stretch of unpacking lets no timer fire.
  progress(bytes = receivedBytes) {
    receivedBytes = bytes;
    if (performance.now() - toldAtMs >= PROGRESS_MS) tellProgress();
    else teller ??= setTimeout(tellProgress, PROGRESS_MS);
  },
};

async function obey({ order, account }: Extract<ToFetcher, { order: unknown }>): Promise<void> {
  const sources = order.kind === "probe" ? order.routes.map(({ url }) => url) : [order.label];
  for (const source of sources.filter(isRemote)) await (await import("../../storage/stores.ts")).driverFor(source);
  if (account) becomeAccount(account);
  process.umask(0o022);
  const result = await perform(order, ".", link);
  tellProgress();
  send({ kind: "done", result });
}

closeInheritedDescriptors();
process.on("disconnect", () => process.exit(1));
process.on("message", (message: ToFetcher) => {
  if ("answer" in message) return answer?.resolve(message.answer);
  obey(message).catch((error: unknown) => send({ kind: "failed", failure: toFailure(error) }));
});
