// What the servers of the services tests have in common. Each listens on loopback, and ends with the test file that
// began it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, rmSync, statfsSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, onTestFinished, vi } from "vitest";

/** Call this at the top of a test file. Returns a function that registers clean-up work for the end of that file. */
export function untilFileEnds() {
  const disposers = [];
  afterAll(async () => {
    for (const dispose of disposers.toReversed()) await dispose();
  });
  return (dispose) => {
    disposers.push(dispose);
  };
}

/** Makes a folder for a server's data, in memory if possible, since these servers flush every write. */
export function serverFolder(atEnd) {
  const isRoomy = existsSync("/dev/shm") && statfsSync("/dev/shm").bavail > 2 ** 19;
  const folder = mkdtempSync(join(isRoomy ? "/dev/shm" : tmpdir(), "server-"));
  chmodSync(folder, 0o755);
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function listening(server, atEnd = onTestFinished, port = 0) {
  const sockets = new Set();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => socket.destroy());
  atEnd(() => {
    server.close();
    cut();
  });
  return { port: server.address().port, url: `http://127.0.0.1:${server.address().port}`, sockets, cut };
}

export async function freePort() {
  const server = createTcpServer();
  const { port } = await listening(server, () => {});
  await once(server.close(), "close");
  return port;
}

/**
 * Starts a program and waits for `isReady`. Resolves to a function that stops the program. A missing program fails the
 * test.
 */
export async function startProgram([program, ...args], options, isReady, signal = "SIGKILL") {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  let failure;
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => (output = (output + text).slice(-4000)));
  const gone = new Promise((resolve) => child.on("close", resolve));
  child.on(
    "error",
    () => (failure = new Error(`${program} is not installed. \`npm run test:services\` installs it.`)),
  );
  void gone.then(() => (failure ??= new Error(`${program} ended:\n${output}`)));
  await vi.waitUntil(async () => failure ?? (await isReady(output).catch(() => false)), {
    timeout: 60_000,
    interval: 50,
  });
  if (failure) throw failure;
  return () => {
    child.kill(signal);
    return gone;
  };
}

/**
 * Stands in front of an HTTP server. `meddle(request)` may return `{ status, body }` to answer by itself, or ask for
 * the server's answer to be lost, cut after `cutAfter` bytes, held after `holdAfter`, slowed by `pauseMs`, or
 * `rewrite`n. `onAnswer` is called when the server has answered, before the client hears of it.
 */
export async function startProxy(target, atEnd) {
  const proxy = { requests: [], streams: new Set(), meddle: () => {} };
  const server = createServer((request, response) => {
    proxy.requests.push(`${request.method} ${request.url}`);
    const plan = proxy.meddle(request) || {};
    if (plan.status) {
      request.resume().on("end", () => response.writeHead(plan.status).end(plan.body));
      return;
    }
    const outgoing = forward(
      target + request.url,
      { method: request.method, headers: request.headers, agent: false },
      (answer) => {
        plan.onAnswer?.();
        if (plan.isLost) answer.resume().on("end", () => response.destroy());
        else void relay(answer, response, plan, proxy.streams).catch(() => response.destroy());
      },
    );
    response.on("close", () => {
      if (!response.writableFinished) outgoing.destroy();
    });
    request.pipe(outgoing.on("error", () => response.destroy()));
  });
  return Object.assign(proxy, await listening(server, atEnd));
}

async function relay(answer, response, { cutAfter, holdAfter, pauseMs, rewrite }, streams) {
  const { connection: _hop, ...headers } = answer.headers;
  if (rewrite)
    return response.writeHead(answer.statusCode).end(rewrite(Buffer.concat(await answer.toArray()).toString()));
  trackUntilClosed(response, streams);
  response.writeHead(answer.statusCode, headers);
  let left = cutAfter ?? holdAfter ?? Infinity;
  for await (const chunk of answer) {
    await new Promise((resolve) => response.write(chunk.subarray(0, Math.min(left, chunk.length)), resolve));
    left -= chunk.length;
    if (left < 0) return cutAfter === undefined ? once(response, "close") : response.destroy();
    if (pauseMs) await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
  response.end();
}

/**
 * A response that is queued behind another on its connection gets no `close` event, so the connection is watched too.
 */
export function trackUntilClosed(response, streams) {
  const { socket } = response.req;
  if (socket.destroyed) return;
  const forget = () => {
    streams.delete(response);
    socket.off("close", forget);
  };
  streams.add(response);
  response.once("close", forget);
  socket.once("close", forget);
}

/** Stands in front of any server. `onSend(bytes, client)` sees what clients send, just before the server does. */
export async function startRelay(port, atEnd) {
  const relayed = { isDown: false, onSend: () => {} };
  const server = createTcpServer({ noDelay: true }, (client) => {
    if (relayed.isDown) return client.destroy();
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    client.on("data", (bytes) => relayed.onSend(bytes, client));
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ])
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
  });
  return Object.assign(relayed, await listening(server, atEnd));
}
