// A web server on loopback, which can be as slow, strict or unreliable as a test needs.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/**
 * `files` maps a path to its bytes, or to `{ body, … }`, and may be changed as the server runs:
 *
 * - `headers`: in place of a strong ETag.
 * - `ranges: false`, `chunked: true`: what a plainer server would do.
 * - `refuse(request)`: a status, or `[status, headers]`, to answer with instead.
 * - `holdAt`: an offset at which a GET waits, for as long as it is set.
 * - `cutAt`: offsets at which GETs are cut off, one each.
 * - `pieceBytes`, `pauseMs`: the size of each write, and the pause after it.
 */
export async function startOrigin(files, tls) {
  const origin = { files, requests: [], sockets: new Set() };
  const answer = (request, response) => void serve(origin, request, response);
  const server = tls ? createSecureServer(tls, answer) : createServer(answer);
  server.on("connection", (socket) => {
    origin.sockets.add(socket);
    socket.on("close", () => origin.sockets.delete(socket));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const root = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`;
  return Object.assign(origin, {
    url: (path = "", login = "") => `${root.replace("//", `//${login && `${login}@`}`)}/${path}`,
    gets: (path) =>
      origin.requests.filter((request) => request.method === "GET" && (path ?? request.path) === request.path),
  });
}

async function serve({ files, requests }, { method, url, headers }, response) {
  const path = url.slice(1).split("?")[0];
  const login = headers.authorization && Buffer.from(headers.authorization.split(" ")[1], "base64").toString();
  const request = { method, path, login, range: headers.range, atMs: performance.now() };
  requests.push(request);
  const file = files[path]?.body === undefined ? { body: files[path] } : files[path];
  const refusal = file.body === undefined ? 404 : file.refuse?.(request);
  if (refusal) return response.writeHead(...[refusal].flat()).end();

  const body = Buffer.isBuffer(file.body) ? file.body : Buffer.from(file.body);
  let offset = file.ranges === false ? 0 : Number(/^bytes=(\d+)-$/.exec(headers.range)?.[1] ?? 0);
  response.writeHead(offset > 0 ? 206 : 200, {
    ...(file.headers ?? { etag: `"${sha256(body)}"` }),
    ...(!file.chunked && { "content-length": body.length - offset }),
    ...(offset > 0 && { "content-range": `bytes ${offset}-${body.length - 1}/${body.length}` }),
  });
  if (method === "HEAD") return response.end();
  response.flushHeaders();
  const cutAt = file.cutAt?.shift() ?? Infinity;
  while (offset < body.length && !response.destroyed) {
    if (offset >= cutAt) return response.destroy();
    const end = Math.min(
      offset + (file.pieceBytes ?? Infinity),
      body.length,
      cutAt,
      Math.max(file.holdAt ?? Infinity, offset),
    );
    if (end > offset) await new Promise((resolve) => response.write(body.subarray(offset, end), resolve));
    await sleep(end > offset ? (file.pauseMs ?? 0) : 10);
    offset = end;
  }
  return response.end();
}
