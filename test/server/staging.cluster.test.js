import { createHash } from "node:crypto";
import { cpSync, readdirSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { expect, test } from "vitest";
import { codeOf, gated, startCluster, textOf } from "../support/cluster.js";
import { python } from "../support/sandbox.js";

const hashOf = (bytes) => createHash("sha256").update(bytes).digest("hex");
const BYTES = { "content-type": "application/octet-stream" };
const stagedFiles = ({ box }) =>
  readdirSync(box.path("tracker/state/staged"), { recursive: true, withFileTypes: true }).flatMap((entry) =>
    entry.isFile() ? entry.name : [],
  );

test("files, folders and archives reach tasks as they were at submission, and equal content is sent once", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { box } = cluster;
  box.write({ note: "first\n", empty: "", "lib/@deep/tool": "#!/bin/sh\necho tool\n" });
  symlinkSync("../..", box.path("lib/@deep/up"));
  python("import zipfile\nwith zipfile.ZipFile('a.zip', 'w') as z: z.writestr('inside', 'zipped\\n')", {
    cwd: box.dir,
  });
  cpSync(box.path("lib/@deep/tool"), box.path("copy/@deep/tool"));
  const script = "cat note empty a.zip/inside; lib/@deep/tool; ls copy/@deep";
  const { id } = await cluster.jobs.submit(
    await cluster.script(script, { files: ["note,empty,lib,copy"], archives: ["a.zip"] }),
  );
  box.write({ note: "second\n" });
  expect(stagedFiles(cluster)).toHaveLength(4);

  await cluster.restartTracker();
  await cluster.startWorker("ada");
  expect(await textOf(cluster.jobs.logs(id, { follow: true }))).toBe("first\nzipped\ntool\ntool\n");
});

test("knowing the hash of another's file gives nothing, and nobody can plant other bytes under a hash", async () => {
  const cluster = await startCluster({ workers: 0 });
  cluster.box.write({ secret: "the secret" });
  const spec = await cluster.script("cat secret", { files: ["secret"] });
  const { id } = await cluster.jobs.submit(spec);
  const { token } = await cluster.addUser("eve");
  const sha256 = hashOf("the secret");
  const body = { spec: { ...spec, files: [{ ...spec.files[0], staged: { sha256, bytes: 10 } }] } };

  expect((await cluster.http("POST", "/api/v1/jobs", { token, body })).json).toEqual({
    outcome: "needsFiles",
    missing: [sha256],
  });
  expect(
    (await cluster.http("PUT", `/api/v1/files/${sha256}`, { token, headers: BYTES, body: "a forgery!" })).code,
  ).toBe("BAD_REQUEST");
  expect((await cluster.http("POST", "/api/v1/jobs", { token, body })).json.outcome).toBe("needsFiles");
  for (const asker of [token, cluster.token, cluster.workerToken]) {
    expect((await cluster.http("GET", `/api/v1/worker/jobs/${id}/files/${sha256}`, { token: asker })).code).toBe(
      "UNAUTHENTICATED",
    );
  }
  expect(stagedFiles(cluster)).toEqual([sha256]);
});

test("the quota counts what jobs hold, and files go once no job needs them", async () => {
  const cluster = await startCluster({ settings: { limits: { stagedPerUser: "100K" } } });
  const { box } = cluster;
  const a = Buffer.alloc(60_000, "a");
  const b = Buffer.alloc(60_000, "b");
  box.write({ a, b });
  const holder = await cluster.jobs.submit(await cluster.script(gated(box), { files: ["a"] }));
  await cluster.restartTracker();

  expect(await codeOf(cluster.run(cluster.script("true", { files: ["b"] })))).toBe("STAGING_QUOTA");
  expect((await cluster.http("PUT", `/api/v1/files/${hashOf(b)}`, { headers: BYTES, body: b })).code).toBe(
    "STAGING_QUOTA",
  );
  expect((await cluster.run(cluster.script("true", { files: ["a#again"] }))).state).toBe("SUCCEEDED");
  box.write({ go: "" });
  await cluster.jobs.wait(holder.id);
  const { id } = await cluster.jobs.submit(await cluster.script("sleep 300", { files: ["b"] }));
  await expect.poll(() => stagedFiles(cluster)).toEqual([hashOf(b)]);

  cluster.configure({ keep: { stagedFiles: "0s" } });
  await cluster.admin.reloadSettings();
  await cluster.run(cluster.script("true", { files: ["a"] }));
  await expect.poll(() => stagedFiles(cluster)).toEqual([hashOf(b)]);
  await cluster.jobs.kill(id);
  await expect.poll(async () => [stagedFiles(cluster), (await cluster.metrics()).staged_bytes]).toEqual([[], 0]);
});

test("an upload that is cut off leaves nothing, and gives its share of the quota back", async () => {
  const cluster = await startCluster({ workers: 0, settings: { limits: { stagedPerUser: "100K" } } });
  const bytes = Buffer.alloc(90_000);
  const path = `/api/v1/files/${hashOf(bytes)}`;
  const headers = { ...BYTES, authorization: `Bearer ${cluster.token}`, "content-length": bytes.length };
  const upload = request(cluster.url + path, { method: "PUT", headers }).on("error", () => {});
  upload.write(bytes.subarray(0, 1000));
  await expect.poll(() => stagedFiles(cluster)).toHaveLength(1);
  const other = Buffer.alloc(90_000, "o");
  expect((await cluster.http("PUT", `/api/v1/files/${hashOf(other)}`, { headers: BYTES, body: other })).code).toBe(
    "STAGING_QUOTA",
  );

  upload.destroy();
  await expect.poll(() => stagedFiles(cluster)).toEqual([]);
  const copies = await Promise.all(
    Array.from({ length: 5 }, () => cluster.http("PUT", path, { headers: BYTES, body: bytes })),
  );
  expect(copies.map(({ status }) => status)).toEqual(Array(5).fill(200));
});
