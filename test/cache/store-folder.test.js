import { mkdirSync, readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { executeFetcherRequest } from "../../src/cache/fetcher/execute.ts";
import { removeTree } from "../../src/storage/local-fs/file-operations.ts";
import { sandbox } from "../support/sandbox.js";
import { startHdfs } from "../support/webhdfs.js";

test("a folder whose first waiter is refused half-way is copied afresh for the next", async () => {
  const box = sandbox();
  const hdfs = await startHdfs();
  hdfs.write({ "lib/a": "open", "lib/sub/b": "closed" }, "alice");
  hdfs.space.nodes.get("/lib/sub/b").mode = 0o600;
  const url = `${hdfs.root}/lib`;
  const routes = ["bob", "alice"].map((user) => ({
    url,
    authorization: null,
    store: { kind: "hdfs", nameNodes: [hdfs.nameNodes[0].url], user, token: null },
  }));
  const callbacks = {
    signal: new AbortController().signal,
    async nextRoute(lastWasRefused) {
      if (lastWasRefused) routes.shift();
      return routes[0] ?? null;
    },
    requestSpace: () => Promise.reject(new Error("what was cleared still counts")),
    progress() {},
    onRetry() {},
  };
  const found = { version: null, sha256: null, bytes: 10, isFolder: true, archive: null };
  const request = { kind: "fetch", label: url, ...found, stallMs: 30_000, avoid: [], reservedBytes: 33_000 };
  const draft = box.path("draft");
  mkdirSync(draft);
  onTestFinished(() => removeTree(draft));

  expect(await executeFetcherRequest(request, draft, callbacks)).toMatchObject({ bytes: 10, items: 4 });
  expect([routes.length, readFileSync(`${draft}/content/sub/b`, "utf8")]).toEqual([1, "closed"]);
});
