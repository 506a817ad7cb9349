import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { gated } from "../support/cluster.js";
import { startOrigin } from "../support/origin.js";
import { HOWDAH, python, sandbox, sh } from "../support/sandbox.js";

const entriesIn = async (box) => JSON.parse((await box.howdah("cache", "list", "--json")).stdout);

test("local runs share a cache, and those that start together download once", async () => {
  const box = sandbox();
  const origin = await startOrigin({ model: { body: "weights\n", holdAt: 3 } });
  const runs = [1, 2, 3].map(() => box.start("exec", "--files", origin.url("model"), "cat", "model"));
  await expect.poll(() => origin.requests).toHaveLength(4);
  origin.files.model.holdAt = undefined;
  const ends = [
    ...(await Promise.all(runs.map(({ done }) => done))),
    await box.howdah("exec", "--files", origin.url("model"), "cat", "model"),
  ];
  expect([ends.map(({ stdout }) => stdout), origin.gets().length]).toEqual([Array(4).fill("weights\n"), 1]);
  expect(await entriesIn(box)).toMatchObject([{ worker: "local", state: "LOCALIZED", holders: [], bytes: 8 }]);
  expect(await box.howdah("cache", "check")).toMatchObject({ code: 0, stdout: "local: checked 1 entry, 20 kB\n" });
  expect([(await box.howdah("cache", "prune")).code, await entriesIn(box), box.leftovers()]).toEqual([0, [], []]);
});

test("one run neither evicts nor prunes what another is using", async () => {
  const box = sandbox();
  const origin = await startOrigin({ a: "a".repeat(600_000), b: "b".repeat(600_000) });
  box.env.HOWDAH_CACHE_SIZE = "1M";
  const user = box.start("exec", "--files", origin.url("a"), sh(gated(box, "wc -c < a")));
  await expect.poll(() => box.has("started")).toBe(true);
  expect((await box.howdah("exec", "--files", origin.url("b"), "true")).code).toBe(0);
  await box.howdah("cache", "prune");
  box.write({ go: "" });
  expect((await user.done).stdout.trim()).toBe("600000");
});

test("after kill -9 in mid-download, a run that waited for it takes over, and the next clears what was left", async () => {
  const box = sandbox();
  const origin = await startOrigin({ model: { body: "weights\n", holdAt: 3 } });
  const start = () => box.start("exec", "--files", origin.url("model"), "cat", "model");
  const first = start();
  await expect.poll(() => origin.gets()).toHaveLength(1);
  const second = start();
  await expect.poll(() => origin.requests).toHaveLength(3);
  first.child.kill("SIGKILL");
  await expect.poll(() => [origin.gets().length, origin.sockets.size]).toEqual([2, 1]);
  origin.files.model.holdAt = undefined;
  expect([(await second.done).stdout, (await box.howdah("cache", "check")).code]).toEqual(["weights\n", 0]);
  expect(
    (await box.spawn(["find", box.env.XDG_CACHE_HOME, "-name", "content"]).done).stdout.match(/content/g),
  ).toHaveLength(1);
});

test("a packed Python environment works, with its links and its own modules", async () => {
  const box = sandbox();
  python("import venv; venv.create('env', symlinks=True)", { cwd: box.dir });
  box.write({ [`env/lib/${box.list("env/lib")[0]}/site-packages/packed.py`]: "WORD = 'trunk'\n" });
  execFileSync("tar", ["czf", "env.tgz", "-C", "env", "."], { cwd: box.dir });
  const script = "env/bin/python -c 'import packed; print(packed.WORD)'";
  for (const shipped of [
    ["--archives", "env.tgz#env"],
    ["--archives", "env.tgz#env"],
    ["--files", "env"],
  ]) {
    expect((await box.howdah("exec", shipped, sh(script))).stdout).toBe("trunk\n");
  }
  expect([(await entriesIn(box)).length, (await box.howdah("cache", "check")).code]).toEqual([2, 0]);
});

test("an https server must be one that is trusted, and its password comes from ~/.netrc", async () => {
  const box = sandbox({
    netrc:
      '# mine\nmachine other.test login x password y\nmachine 127.0.0.1\n  login me\n  password "two words"\ndefault login z password z\n',
  });
  const made =
    "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", made.split(" "), { cwd: box.dir, stdio: "ignore" });
  const origin = await startOrigin(
    { data: { body: "secret\n", refuse: ({ login }) => login !== "me:two words" && 401 } },
    { key: box.read("key"), cert: box.read("cert") },
  );
  const run = (env) =>
    box.spawn([...HOWDAH, "exec", "--files", origin.url("data"), "cat", "data"], {
      NETRC: box.path("netrc"),
      ...env,
    }).done;
  expect((await run({})).stderr).toContain("cannot be trusted (DEPTH_ZERO_SELF_SIGNED_CERT)");
  expect((await run({ NODE_EXTRA_CA_CERTS: box.path("cert") })).stdout).toBe("secret\n");
});

test.for([
  ["http://127.0.0.1:1/", "cannot be shipped under the name"],
  ["http://127.0.0.1:1/x#sha256=abc", "sha256= with 64 hex digits"],
  ["http://me:secret@[bad/x", '"http://[bad/x" is not a URL'],
  ["ftp://127.0.0.1/x", "does not support the location"],
  ["file:///nosuch/x", "/nosuch/x, which the job ships, is gone"],
])("--files %s is refused", async ([list, cause]) => {
  expect(await sandbox().howdah("exec", "--files", list, "true")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(cause),
  });
});
