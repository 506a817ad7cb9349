import { execFileSync } from "node:child_process";
import { linkSync, lstatSync, readdirSync, readFileSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { TreeWriter } from "../../src/cache/fetcher/tree-writer.ts";
import { archiveOf, asZstd, FILE, HARD_LINK, LINK, PROGRAM } from "../support/archives.js";
import { openCache } from "../support/cache.js";

const REFUSAL = { failure: { code: "ARCHIVE_BAD" } };
const modeOf = (path) => (lstatSync(path).mode & 0o7777).toString(8);

async function unpack(name, bytes) {
  const { box, use } = await openCache();
  box.write({ [name]: bytes, "outside/keep": "" });
  const unpacked = use({ archives: [name] }, { look: (path) => path });
  return { box, unpacked };
}

describe.for(["tar", "tar.gz", "tar.zst", "zip"])("%s", (kind) => {
  const pack = (entries) => (kind === "tar.zst" ? asZstd(archiveOf("tar", entries)) : archiveOf(kind, entries));

  test("exec bits, links, and long names in other alphabets survive, and nothing is writable", async () => {
    const long = `данные/${"long ".repeat(40)}name`;
    const entries = [
      ["bin/run", PROGRAM | 0o4000, "#!"],
      [long, 0o100600, "text"],
      ["bin/sh", LINK, "/bin/sh"],
      ["lib", LINK, "данные"],
      ["twice", FILE, "1"],
      ["twice", FILE, "2"],
      ["empty", FILE, ""],
    ];
    const env = await (await unpack(`env.${kind}`, pack(entries))).unpacked;
    expect(["", "bin", "bin/run", long].map((path) => modeOf(`${env}/${path}`))).toEqual([
      "555",
      "555",
      "555",
      "444",
    ]);
    expect([readlinkSync(`${env}/bin/sh`), readdirSync(`${env}/..`)]).toEqual(["/bin/sh", ["content"]]);
    expect(
      [long.replace("данные", "lib"), "twice", "empty"].map((path) => readFileSync(`${env}/${path}`, "utf8")),
    ).toEqual(["text", "2", ""]);
  });

  test.for([
    ["cut", (bytes) => bytes.subarray(0, bytes.length / 2)],
    ["changed", (bytes) => bytes.with(kind.includes("gz") || kind === "zip" ? bytes.length >> 1 : 20, 0x55)],
    ["replaced by text", () => "<html>404</html>\n".repeat(100)],
    ["empty", () => ""],
  ])("an archive that was %s is refused", async ([, damage]) => {
    const whole = pack([["data", FILE, Array.from({ length: 5000 }, (_, i) => i * i).join()]]);
    await expect((await unpack(`x.${kind}`, damage(whole))).unpacked).rejects.toMatchObject(REFUSAL);
  });
});

test.for(["tar", "zip"])("nothing in a %s archive is written outside its folder", async (kind) => {
  const { box, use } = await openCache();
  box.write({ "outside/keep": "kept" });
  const outside = box.path("outside");
  const attempts = [
    [[`${"../".repeat(20)}${outside}/file`, FILE, "x"]],
    [[`${"../".repeat(20)}${outside}/link`, LINK, "x"]],
    [
      ["door", LINK, outside],
      ["door/file", FILE, "x"],
    ],
    [
      ["door", LINK, outside],
      ["door/link", LINK, "x"],
    ],
    [
      ["door/file", FILE, "x"],
      ["door", LINK, outside],
    ],
    [[".", LINK, outside]],
    ...(kind === "tar"
      ? [
          [["stolen", HARD_LINK, `${outside}/keep`]],
          [
            ["door", LINK, outside],
            ["stolen", HARD_LINK, "door/keep"],
          ],
        ]
      : []),
  ];
  for (const entries of attempts) {
    box.write({ [`bad.${kind}`]: archiveOf(kind, entries) });
    await expect(use({ archives: [`bad.${kind}`] }), JSON.stringify(entries)).rejects.toMatchObject(REFUSAL);
  }
  expect([box.list("outside"), statSync(`${outside}/keep`).nlink]).toEqual([["keep"], 1]);
});

test("hard links and times survive a tar archive, whatever its name says of its compression", async () => {
  const env = await (
    await unpack(
      "env.tar",
      archiveOf("tar.gz", [
        ["a", FILE, "x"],
        ["b/c", HARD_LINK, "./a"],
        ["l", LINK, "a"],
        ["m", HARD_LINK, "l"],
      ]),
    )
  ).unpacked;
  expect([statSync(`${env}/b/c`).ino, statSync(`${env}/a`).mtimeMs, readlinkSync(`${env}/m`)]).toEqual([
    statSync(`${env}/a`).ino,
    1234567890_000,
    "a",
  ]);
  await expect((await unpack("env.tgz", gzipSync(archiveOf("tar.gz", [])))).unpacked).rejects.toThrow(
    "compressed twice",
  );
});

test("a folder keeps its links, but one that would break on the way is replaced by what it leads to", async () => {
  const { box, use } = await openCache();
  box.write({ "lib/data": "data", "lib/script": "#!/bin/sh\n", "beside/note": "note" });
  for (const [name, target] of Object.entries({
    inner: "data",
    absolute: "/bin/sh",
    outer: "../beside",
    self: "../lib",
  }))
    symlinkSync(target, box.path(`lib/${name}`));
  linkSync(box.path("lib/data"), box.path("lib/hard"));
  execFileSync("mkfifo", [box.path("lib/pipe")]);
  const lib = await use({ files: ["lib"] }, { look: (path) => path });
  expect(readdirSync(lib)).toEqual(["absolute", "data", "hard", "inner", "outer", "script"]);
  expect([readlinkSync(`${lib}/inner`), readlinkSync(`${lib}/absolute`), statSync(`${lib}/hard`).nlink]).toEqual([
    "data",
    "/bin/sh",
    2,
  ]);
  expect(["data", "script", "outer", "outer/note"].map((name) => modeOf(`${lib}/${name}`))).toEqual([
    "444",
    "555",
    "555",
    "444",
  ]);
  expect(await use({ files: [".#all"] }, { look: (path) => readdirSync(path) })).toEqual(["beside", "lib"]); // Not the cache itself.
});

test("unpacking stops at the limit on the number of entries", async () => {
  const tree = new TreeWriter("unused", { label: "x.zip", reservedBytes: Infinity }, {});
  await tree.ensureSpace({ bytes: 0, items: 500_000 });
  await expect(tree.ensureSpace({ bytes: 0, items: 500_001 })).rejects.toThrow(
    "x.zip holds more than the limit of 500,000 files and folders",
  );
});
