import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { archiveOf, FILE } from "../support/archives.js";
import { openCache } from "../support/cache.js";
import { sha256, startOrigin } from "../support/origin.js";

const BODY = randomBytes(150_000).toString("hex");
const failure = (code, words = "") => ({ failure: { code, message: expect.stringContaining(words) } });
const draftsIn = (box) =>
  box.list("cache/runs").flatMap((run) => box.list(`cache/runs/${run}`).filter((name) => name !== "lock"));

test("tasks share one download, which outlives the task that asked first, and each says how far it is", async () => {
  const { job, entries, log } = await openCache();
  const origin = await startOrigin({ model: { body: BODY, holdAt: 150_000 } });
  const one = await job({ files: [origin.url("model")] });
  const other = await job({ files: [origin.url("model#renamed")] });
  const first = one.ask();
  const second = one.ask();
  const third = other.ask();
  await expect
    .poll(() => [second.status(), third.status()])
    .toEqual(["model", "renamed"].map((name) => `Waiting for ${name}: 150 kB of 300 kB (50%) downloaded`));
  first.kill();
  await expect(first.lease).rejects.toThrow("killed");
  expect(entries()).toMatchObject([{ state: "DOWNLOADING", holders: ["attempt_1", "attempt_2"], bytes: 150_000 }]);

  origin.files.model.holdAt = undefined;
  for (const { lease } of [second, third, one.ask()])
    expect(readFileSync((await lease).paths[0], "utf8") === BODY).toBe(true);
  expect([origin.gets().length, log.map(({ from, to }) => `${from} ${to}`)]).toEqual([
    1,
    ["INIT DOWNLOADING", "DOWNLOADING LOCALIZED"],
  ]);
});

test.for(["files", "archives"])(
  "when the last waiter for one of its %s leaves, all of it goes, and a new request starts afresh",
  async (kind) => {
    const body = archiveOf("tar", [
      ["a", FILE, BODY],
      ["b/c", FILE, BODY],
    ]);
    const { box, job, entries, problems } = await openCache();
    const origin = await startOrigin({ "x.tar": { body, holdAt: 400_000 } });
    const { ask } = await job({ [kind]: [origin.url("x.tar")] });
    const first = ask();
    await expect.poll(() => entries()).toMatchObject([{ bytes: 400_000 }]);
    first.kill();
    await expect(first.lease).rejects.toThrow("killed");
    expect(entries()).toMatchObject([{ state: "CANCELLING", holders: [] }]);

    const second = ask();
    await expect
      .poll(() => [entries(), origin.gets().length, origin.sockets.size])
      .toMatchObject([[{ state: "DOWNLOADING", bytes: 400_000 }], 2, 1]);
    second.kill();
    await expect.poll(() => [entries(), origin.sockets.size, draftsIn(box)]).toEqual([[], 0, []]);
    expect(await problems()).toEqual([]);
  },
);

test("only so many downloads run at a time", async () => {
  const files = Object.fromEntries(["a", "b", "c"].map((name) => [name, { body: name + BODY, holdAt: 10 }]));
  const { job, states } = await openCache({ maxTransfers: 2 });
  const origin = await startOrigin(files);
  const tasks = [];
  for (const name of ["a", "b", "c"]) {
    tasks.push((await job({ files: [origin.url(name)] })).ask());
    await expect.poll(() => states()).toHaveLength(tasks.length);
  }
  await expect.poll(() => origin.gets()).toHaveLength(2);
  expect([states(), tasks[2].status()]).toEqual([
    ["DOWNLOADING", "DOWNLOADING", "INIT"],
    "Waiting for c: other downloads come first",
  ]);
  files.a.holdAt = undefined;
  files.c.holdAt = undefined;
  await tasks[2].lease;
});

test.for([
  ["resumes where it was cut", { cutAt: [100_000, 200_000] }, [undefined, "bytes=100000-", "bytes=200000-"]],
  [
    "skips what it has if the server knows no ranges",
    { cutAt: [100_000], ranges: false },
    [undefined, "bytes=100000-"],
  ],
  [
    "starts again if nothing would show a change",
    { cutAt: [100_000], headers: {}, chunked: true },
    [undefined, undefined],
  ],
])("a download %s", async ([, conduct, ranges]) => {
  const body = archiveOf("tar", [["deep/a", FILE, BODY]]);
  // Bytes that are unread when the connection is cut are lost, so a busy machine needs the pause.
  const { use } = await openCache();
  const origin = await startOrigin({ "x.tar": { body, pauseMs: 400, ...conduct } });
  expect(
    await use(
      { archives: [origin.url("x.tar")] },
      { look: (path) => readFileSync(`${path}/deep/a`, "utf8") === BODY },
    ),
  ).toBe(true);
  expect(origin.gets().map(({ range }) => range)).toEqual(ranges);
});

test("a download that stalls is taken up again", async () => {
  const { use, log } = await openCache({ stallMs: 1000 });
  const origin = await startOrigin({ model: { body: BODY, holdAt: 1000 } });
  const used = use({ files: [origin.url("model")] });
  await expect.poll(() => log).toContainEqual(expect.objectContaining({ reason: "nothing came for 1.0 s" }));
  origin.files.model.holdAt = undefined;
  expect([(await used) === BODY, origin.gets().at(-1).range]).toEqual([true, "bytes=1000-"]);
});

test("tries are spaced, a failure is logged once with its count and reason, and it can be asked for again", async () => {
  const origin = await startOrigin({ model: { body: "weights", refuse: ({ method }) => method === "GET" && 503 } });
  const { job, entries, log, close } = await openCache();
  const { ask } = await job({ files: [origin.url("model?signature=secret")] });
  await Promise.all(
    [ask(), ask()].map(({ lease }) =>
      expect(lease).rejects.toMatchObject(failure("DOWNLOAD_FAILED", "5 tries: HTTP status 503")),
    ),
  );
  const times = origin.gets().map(({ atMs }) => atMs);
  expect(times.slice(1).map((atMs, index) => atMs - times[index] >= 350 * 2 ** index)).toEqual([
    true,
    true,
    true,
    true,
  ]);
  await expect.poll(entries).toEqual([]);

  origin.files.model.refuse = undefined;
  await ask().lease;
  await close();
  expect(log.filter(({ reason }) => reason === "HTTP status 503").map(({ count }) => count)).toEqual([1, 3]);
  expect(JSON.stringify(log)).not.toContain("secret");
});

test("a transfer whose credentials end goes on with another waiter's", async () => {
  const accepted = new Set(["alice:old", "alice:new"]);
  const model = {
    body: BODY,
    holdAt: 100_000,
    cutAt: [100_001],
    refuse: ({ login }) => !accepted.has(login) && 401,
  };
  const { job, entries } = await openCache();
  const origin = await startOrigin({ model });
  const first = (await job({ files: [origin.url("model", "alice:old")] })).ask();
  await expect.poll(entries).toMatchObject([{ bytes: 100_000, source: origin.url("model") }]);
  const second = (await job({ files: [origin.url("model", "alice:new")] })).ask();
  await expect.poll(() => entries()[0].holders).toHaveLength(2);
  accepted.delete("alice:old");
  model.holdAt = undefined;

  for (const { lease } of [first, second]) expect(readFileSync((await lease).paths[0], "utf8") === BODY).toBe(true);
  expect(origin.gets().map(({ login, range }) => `${login} ${range}`)).toEqual([
    "alice:old undefined",
    "alice:old bytes=100001-",
    "alice:new bytes=100001-",
  ]);
});

test("the credentials of a job that has left are not used again", async () => {
  const model = { body: BODY, holdAt: 100_000, cutAt: [100_001] };
  const { job, entries } = await openCache();
  const origin = await startOrigin({ model });
  const first = (await job({ files: [origin.url("model", "a:first")] })).ask();
  await expect.poll(entries).toMatchObject([{ bytes: 100_000 }]);
  const second = (await job({ files: [origin.url("model", "a:second")] })).ask();
  await expect.poll(() => entries()[0].holders).toHaveLength(2);
  first.kill();
  model.holdAt = undefined;
  await second.lease;
  expect(origin.gets().map(({ login }) => login)).toEqual(["a:first", "a:second"]);
});

test("redirects are followed, without the credentials once they leave the site, and a signed URL needs no HEAD", async () => {
  const store = await startOrigin({ blob: { body: "weights", refuse: ({ method }) => method === "HEAD" && 403 } });
  const redirect = (location) => ({ body: "", refuse: () => [302, { location }] });
  const site = await startOrigin({
    latest: redirect("/v2"),
    v2: redirect(store.url("blob")),
    loop: redirect("/loop"),
    local: redirect("file:///etc/passwd"),
  });
  const { use } = await openCache();
  expect(await use({ files: [site.url("latest", "me:p%40ss")] })).toBe("weights");
  expect([
    new Set(site.requests.map(({ login }) => login)),
    new Set(store.requests.map(({ login }) => login)),
  ]).toEqual([new Set(["me:p@ss"]), new Set([undefined])]);
  await expect(use({ files: [site.url("loop")] })).rejects.toMatchObject(
    failure("DOWNLOAD_FAILED", "more than 10 times"),
  );
  await expect(use({ files: [site.url("local")] })).rejects.toMatchObject(
    failure("DOWNLOAD_FAILED", "redirects to an file: address"),
  );
  await expect(use({ files: [site.url("nosuch")] })).rejects.toMatchObject(
    failure("FILE_MISSING", "HTTP status 404"),
  );
});

test("a hash is verified, and stands for the bytes wherever they come from", async () => {
  const { use, entries } = await openCache();
  const origin = await startOrigin({ a: { body: "one", headers: {} }, mirror: "one", other: "two" });
  const pinned = (path, text) => ({ files: [`${origin.url(path)}#data&sha256=${sha256(text).toUpperCase()}`] });
  await expect(use(pinned("other", "one"))).rejects.toMatchObject(failure("CHECKSUM_MISMATCH", sha256("two")));
  await expect.poll(entries).toEqual([]);
  expect([await use(pinned("a", "one")), await use(pinned("mirror", "one")), origin.gets("mirror")]).toEqual([
    "one",
    "one",
    [],
  ]);
  // Another user who knows the hash gets nothing of the first one's.
  await expect(use(pinned("other", "one"), { user: "eve" })).rejects.toMatchObject(failure("CHECKSUM_MISMATCH"));
});
