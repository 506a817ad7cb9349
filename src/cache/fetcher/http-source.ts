import type { IncomingMessage } from "node:http";
import { hasCode } from "../../model/errors.ts";
import { SilenceTimer } from "../../util/silence-timer.ts";
import { labelOf } from "../../model/sources.ts";
import { ask, errorIn, stalled, type Answer } from "./http-request.ts";
import type { FetchLink, FetchOrder, Probe, Route } from "./protocol.ts";
import { Retries, Setback, sourceChanged, StartOver } from "./retries.ts";
import { validatorIn } from "./validators.ts";

/** Many servers, and every signed URL, answer only GET. */
const HEAD_UNWELCOME = [400, 403, 405, 501];

/** Checks that this route may have the file, and which version it would get. */
export async function probeUrl(route: Route, stallMs: number, link: FetchLink): Promise<Probe> {
  const look = async (method: "HEAD" | "GET"): Promise<Answer> => {
    const answer = await ask(route, { method, stallMs, signal: link.signal });
    answer.response.destroy();
    if (answer.response.statusCode === 200) return answer;
    if (method === "HEAD" && HEAD_UNWELCOME.includes(answer.response.statusCode!)) return look("GET");
    throw await errorIn(answer, route);
  };
  for (const retries = new Retries(labelOf(route.url), link); ;) {
    try {
      const answer = await look("HEAD");
      const { response } = answer;
      const isKeepable = !/no-store/i.test(response.headers["cache-control"] ?? "");
      link.progress();
      return { version: isKeepable ? versionOf(answer) : null, bytes: sizeOf(response), isFolder: false };
    } catch (error) {
      await retries.pause(error);
    }
  }
}

/** One unbroken stream, over as many connections, and with as many waiters' credentials, as it takes. */
export async function* urlBytes(order: FetchOrder, link: FetchLink): AsyncGenerator<Buffer> {
  const retries = new Retries(order.label, link);
  let offset = 0;
  let refusal: unknown;
  for (let wasRefused = false; ;) {
    const route = await link.route(wasRefused);
    if (!route) throw refusal;
    wasRefused = false;
    try {
      const { response, start, size } = await openAt(offset, route, order, link);
      let position = start;
      for await (const chunk of chunksOf(response, order.stallMs)) {
        // A server that knows no ranges starts again from the beginning.
        const fresh = chunk.subarray(Math.max(offset - position, 0));
        position += chunk.length;
        link.progress((offset += fresh.length));
        if (fresh.length === 0) continue;
        retries.madeProgress();
        yield fresh;
      }
      if (position < (size ?? offset)) throw new Setback("the answer was cut short");
      return;
    } catch (error) {
      if (hasCode(error, "PERMISSION_DENIED")) [refusal, wasRefused] = [error, true];
      else if (offset > 0 && order.version === null && order.sha256 === null)
        throw new StartOver("", { cause: error });
      else await retries.pause(error, route.tracker !== undefined);
    }
  }
}

async function openAt(
  offset: number,
  route: Route,
  { version, sha256, stallMs, label, bytes }: FetchOrder,
  { signal }: FetchLink,
) {
  const answer = await ask(route, {
    method: "GET",
    headers: offset > 0 ? { range: `bytes=${offset}-` } : {},
    stallMs,
    signal,
  });
  const { response } = answer;
  if (response.statusCode !== 200 && response.statusCode !== 206) throw await errorIn(answer, route);
  const start =
    response.statusCode === 200
      ? 0
      : Number(/^bytes (\d+)-/.exec(response.headers["content-range"] ?? "")?.[1] ?? Infinity);
  const hasChanged = sha256 === null && version !== null && versionOf(answer) !== version;
  if (hasChanged || start > offset) {
    response.destroy();
    throw hasChanged ? sourceChanged(label) : new Setback("the server sent another range than was asked for");
  }
  return { response, start, size: sizeOf(response) ?? (version === null ? null : bytes) };
}

/** Time in which the reader is busy, or waits for room, is no stall. */
async function* chunksOf(response: IncomingMessage, stallMs: number): AsyncGenerator<Buffer> {
  let isWaiting = true;
  const silence: SilenceTimer = new SilenceTimer(stallMs, () =>
    isWaiting ? response.destroy(stalled(stallMs)) : silence.reset(),
  );
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      isWaiting = false;
      yield chunk;
      isWaiting = true;
      silence.reset();
    }
  } finally {
    silence.stop();
    response.destroy();
  }
}

/** With the path that it was really at, since a redirect may lead elsewhere tomorrow. */
function versionOf({ response, url }: Answer): string | null {
  const validator = validatorIn(response.headers, sizeOf(response));
  return validator && `${url.pathname} ${validator}`;
}

function sizeOf({ statusCode, headers }: IncomingMessage): number | null {
  const text =
    statusCode === 206 ? /\/(\d+)$/.exec(headers["content-range"] ?? "")?.[1] : headers["content-length"];
  return text === undefined ? null : Number(text);
}
