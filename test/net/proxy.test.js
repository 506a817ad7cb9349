import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { PeerClient } from "../../src/net/peer-client.ts";
import { findProxy, sendThroughProxy } from "../../src/net/proxy.ts";
import { openCache } from "../support/cache.js";

async function startServer(handler) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    handler(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { server, requests, url: `http://127.0.0.1:${server.address().port}` };
}

function setProxyVariables(variables) {
  for (const name of ["http_proxy", "https_proxy", "no_proxy"]) {
    vi.stubEnv(name, undefined);
    vi.stubEnv(name.toUpperCase(), undefined);
  }
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

test("a shipped URL is downloaded through HTTP_PROXY, and is resumed when the proxy cuts it short", async () => {
  const proxy = await startServer(({ method, headers }, response) => {
    response.setHeader("etag", '"1"');
    if (headers.range) return response.writeHead(206, { "content-range": "bytes 5-9/10" }).end("world");
    response.writeHead(200, { "content-length": 10 });
    if (method === "HEAD") response.end();
    else response.write("hello", () => setTimeout(() => response.destroy(), 200));
  });
  setProxyVariables({ HTTP_PROXY: proxy.url });
  const { use } = await openCache();
  expect(await use({ files: ["http://files.test/model"] })).toBe("helloworld");
  expect(proxy.requests).toEqual(["HEAD", "GET", "GET"].map((method) => `${method} http://files.test/model`));
});

test("each protocol has its own variable, and a loopback address has no proxy", () => {
  setProxyVariables({ HTTPS_PROXY: "proxy.test:3128" });
  expect(findProxy(new URL("https://files.test/"))).toBe("http://proxy.test:3128");
  expect(findProxy(new URL("http://files.test/"))).toBeNull();
  expect(findProxy(new URL("https://localhost/"))).toBeNull();
});

test("a host in NO_PROXY, and a tracker, are reached directly", async () => {
  const proxy = await startServer((_request, response) => response.end("proxy"));
  const origin = await startServer((_request, response) => response.end("origin"));
  setProxyVariables({ HTTP_PROXY: proxy.url });
  const peer = new PeerClient(origin.url, "token", {});
  onTestFinished(() => peer.close());
  expect(await text(await peer.send({ path: "/" }))).toBe("origin");

  const get = async () => text(await sendThroughProxy(proxy.url, new URL(origin.url), { method: "GET" }));
  expect(await get()).toBe("proxy");
  vi.stubEnv("NO_PROXY", "127.0.0.1");
  expect(await get()).toBe("origin");
});

test("a proxy that refuses a tunnel, or does not answer, gives a readable error", async () => {
  const proxy = await startServer(() => {});
  proxy.server.on("connect", (_request, socket) => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n"));
  setProxyVariables({});
  const get = (url, headersTimeout) => sendThroughProxy(proxy.url, new URL(url), { method: "GET", headersTimeout });
  await expect(get("https://files.test/")).rejects.toThrow("403");
  const timeout = { ms: 100, createError: () => new Error("too slow") };
  await expect(get("http://files.test/", timeout)).rejects.toThrow("too slow");
});
