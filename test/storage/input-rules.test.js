import { linkSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { resolveLocationPattern } from "../../src/client/locations.ts";
import { listInput } from "../../src/storage/listing/list-input.ts";
import { sandbox } from "../support/sandbox.js";

/** Empty files, and symbolic links by their targets, in a folder whose own name is full of glob characters. */
function layOut(names, links = {}) {
  const box = sandbox(Object.fromEntries(names.map((name) => [name, ""])), "odd [1] {a,b} *\\x");
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(box.path(name)), { recursive: true });
    symlinkSync(target, box.path(name));
  }
  return box;
}

async function list(box, patterns, options = {}) {
  const warnings = [];
  const shorten = (text) => text.replaceAll(`${box.dir}/`, "");
  const { files, bases, hidden } = await listInput(
    [patterns].flat().map((pattern) => resolveLocationPattern(pattern, box.dir)),
    { rules: "howdah", recursive: true, onWarning: (text) => warnings.push(shorten(text)), ...options },
    () => {},
  );
  const names = files.map(({ path }) => shorten(path));
  return { names, bases: bases.map(shorten), hidden: hidden.first.map(shorten), warnings };
}

const namesOf = async (...args) => (await list(...args)).names;
const HADOOP = { rules: "hadoop" };

describe("**", () => {
  const TREE = [
    "in/a.gz",
    "in/x/b.gz",
    "in/x/c.txt",
    "in/x/x/d.gz",
    "in/x/_temporary/0/e.gz",
    "in/x/_SUCCESS",
    "in/.git/f.gz",
  ];
  const VISIBLE = TREE.slice(0, 4);

  test.for([
    ["in/**/*.gz", ["in/a.gz", "in/x/b.gz", "in/x/x/d.gz"]],
    ["**/d.gz", ["in/x/x/d.gz"]],
    ["in/**", VISIBLE],
    ["in/**/*", VISIBLE],
    ["**/**/*/**", VISIBLE],
    ["in/**/x/**/*.gz", ["in/x/b.gz", "in/x/x/d.gz"]],
    ["in/**/*/*/*.gz", ["in/x/x/d.gz"]],
    ["in/{a.gz,x/**/d.gz}", ["in/a.gz", "in/x/x/d.gz"]],
    ["in/**/_temporary/*/*", ["in/x/_temporary/0/e.gz"]],
    ["in/**.gz", ["in/a.gz"]],
  ])("%s", async ([pattern, expected]) => {
    expect(await namesOf(layOut(TREE), pattern)).toEqual(expected);
  });

  test("the hidden folders that it passes over are reported once, and its start is the base", async () => {
    const { hidden, bases } = await list(layOut(TREE), "in/**/*");
    expect(hidden.toSorted()).toEqual(["in/.git", "in/x/_temporary"]);
    expect(bases).toEqual(["in", "in", "in", "in"]);
  });

  test("it reads the folders that it matches, in a step that is not recursive too", async () => {
    expect(await namesOf(layOut(TREE), "in/**", { recursive: false })).toEqual(VISIBLE);
  });

  test("by Hadoop's rules it is *", async () => {
    expect(await namesOf(layOut(TREE), "in/**/b.gz", HADOOP)).toEqual(["in/x/b.gz"]);
    await expect(list(layOut(TREE), "in/**/d.gz", HADOOP)).rejects.toMatchObject({
      failure: { remedy: expect.stringContaining("As in Hadoop, ** matches one folder") },
    });
  });
});

describe("a path that exists", () => {
  const ODD = ["run[1].txt", "a*", "a?", "{a,b}", "a\\b", "[9-0]", "a\\*", "d[1]/f", "**"];
  const LOOKALIKES = ["run1.txt", "ab", "a", "b", "d1/f"];

  test.for(ODD)("%s is that file", async (name) => {
    const box = layOut([...ODD, ...LOOKALIKES]);
    for (const rules of ["howdah", "hadoop"])
      expect(await list(box, name, { rules })).toMatchObject({ names: [name], bases: [name] });
  });

  test("a glob may start in a folder whose name looks like a glob", async () => {
    const box = layOut(["d[1]/f.txt"]);
    expect(await list(box, "d[1]/*.txt")).toMatchObject({ names: ["d[1]/f.txt"], bases: ["d[1]"] });
    expect(await namesOf(box, `${box.dir}/d[1]/**/*.txt`)).toEqual(["d[1]/f.txt"]);
  });

  test("a glob that is too long to be a name still matches", async () => {
    expect(await namesOf(layOut(["a"]), `{a${",b".repeat(200)}}`)).toEqual(["a"]);
  });
});

describe("a file that is reached twice", () => {
  const DAYS = ["in/day=1/a.gz", "in/day=2/a.gz"];
  const LINKS = { "in/current": "day=2", "in/a-link": "day=1/a.gz", "in/z": "current" };

  test.for([["in"], ["in/*"], ["in/**/*"], [["in/a-link", "in/current", "in/day=1", "in/day=2", "in/z"]]])(
    "through symbolic links, by %s, is read once under its own name",
    async ([patterns]) => {
      const { names, warnings } = await list(layOut(DAYS, LINKS), patterns);
      expect(names).toEqual(DAYS);
      expect(warnings).toEqual([expect.stringMatching(/are one file, reached through a link.*read once/)]);
    },
  );

  test("by Hadoop's rules is read for each name, with a warning", async () => {
    const { names, warnings } = await list(layOut(["in/a"], { "in/b": "a" }), "in", HADOOP);
    expect(names).toEqual(["in/a", "in/b"]);
    expect(warnings).toEqual([expect.stringContaining("in/b and in/a are one file")]);
  });

  test("through hard links is read once, unless they are in different partitions", async () => {
    const box = layOut(["in/day=1/a", "in/day=2/other"]);
    linkSync(box.path("in/day=1/a"), box.path("in/day=1/b"));
    linkSync(box.path("in/day=1/a"), box.path("in/day=2/a"));
    expect(await namesOf(box, "in")).toEqual(["in/day=1/a", "in/day=2/a", "in/day=2/other"]);
  });

  test("by patterns that overlap is read once, and twice only by a pattern that is given twice", async () => {
    const box = layOut(["in/a"]);
    expect(await list(box, "{in,in/a}")).toMatchObject({ names: ["in/a"], warnings: [] });
    expect(await list(box, ["in", "in/a", "in/*"])).toMatchObject({ names: ["in/a"], bases: ["in"], warnings: [] });
    const twice = { names: ["in/a", "in/a"], warnings: [expect.stringContaining("more than once, such as in/a")] };
    expect(await list(box, ["in", "in"])).toMatchObject(twice);
    expect(await list(box, ["in", "in/a"], HADOOP)).toMatchObject(twice);
  });

  test.for(["in", "in/*", "in/**/f", "in/**/*/f"])(
    "%s follows no loop, and no link to above it",
    async (pattern) => {
      const links = { "in/a/b": "../b", "in/b/a": "../a", "in/self": ".", "in/up": "..", "in/a/root": "/" };
      const box = layOut(["in/a/f", "in/b/f", "f"], links);
      const { names, warnings } = await list(box, pattern);
      expect(names).toEqual(["in/a/f", "in/b/f"]);
      expect(warnings[0]).toContain("is a link to a folder that holds it");
      await expect(list(box, "in", HADOOP)).rejects.toThrow("is a link to a folder that holds it");
    },
  );

  test("folders that all link to one another are not walked in every order", async () => {
    const folders = Array.from({ length: 14 }, (_, index) => `d${index}`);
    const links = folders.flatMap((from) => folders.map((to) => [`in/${from}/${to}`, `../${to}`]));
    const files = folders.map((folder) => `in/${folder}/f`).toSorted();
    const box = layOut(files, Object.fromEntries(links));
    for (const pattern of ["in", "in/**/f"]) expect(await namesOf(box, pattern)).toEqual(files);
  });

  test("a link to itself is a broken link", async () => {
    const box = layOut(["in/a.txt"], { "in/self": "self" });
    await expect(list(box, "in")).rejects.toThrow("in/self is a broken link");
    expect(await namesOf(box, "in/**/*.txt")).toEqual(["in/a.txt"]);
  });
});

describe.for([
  ["a Delta Lake table", "_delta_log/00000000000000000000.json", "day=1"],
  ["a Hudi table", ".hoodie/hoodie.properties", "2024/01"],
  ["an Iceberg table", "metadata/00001-0e6f8a52-9c1b-4f0e-8d57-3a2b6c4d1e90.metadata.json", "data/day=1"],
  ["an Iceberg table", "metadata/v2.gz.metadata.json", "day=1"],
])("%s, known by %s", ([description, metadata, partition]) => {
  const dataFile = `lake/t/${partition}/a.parquet`;
  const lake = () =>
    layOut([`lake/t/${metadata}`, dataFile, "lake/plain/b.csv"], { "alias/p": `../lake/t/${partition}` });

  test.for([
    "lake/t",
    "lake",
    `lake/t/${partition}`,
    `lake/t/${partition}/*`,
    "lake/**/*.parquet",
    "alias",
    "alias/*/*",
  ])("is refused as %s", async (pattern) => {
    const box = lake();
    const failure = {
      code: "UNSUPPORTED",
      message: expect.stringContaining(`${box.path("lake/t")}, which is ${description}`),
      remedy: expect.stringContaining("name a single one"),
    };
    for (const rules of pattern.includes("**") ? ["howdah"] : ["howdah", "hadoop"])
      await expect(list(box, pattern, { rules })).rejects.toMatchObject({ failure });
  });

  test("a data file that is named is read, with a warning", async () => {
    expect(await list(lake(), dataFile)).toMatchObject({
      names: [dataFile],
      warnings: [expect.stringContaining(`lake/t is ${description}`)],
    });
  });

  test("several data files are refused by name, as a shell's glob gives them, and read through links", async () => {
    const otherFile = `lake/t/${partition}/b.parquet`;
    const links = { "chosen/a": `../${dataFile}`, "chosen/b": `../${otherFile}` };
    const box = layOut([`lake/t/${metadata}`, dataFile, otherFile], links);
    await expect(list(box, [dataFile, otherFile])).rejects.toThrow(description);
    expect(await namesOf(box, "chosen")).toEqual(["chosen/a", "chosen/b"]);
  });

  test("its metadata, and the files beside it, can be read", async () => {
    expect(await namesOf(lake(), `lake/t/${dirname(metadata)}/*`)).toEqual([`lake/t/${metadata}`]);
    expect(await namesOf(lake(), "lake/**/*.csv")).toEqual(["lake/plain/b.csv"]);
  });
});

test("a folder called metadata does not make a table", async () => {
  const names = ["in/data/a.csv", "in/metadata/2024-01.metadata.json", "in/metadata/a.csv.metadata.json"];
  expect(await namesOf(layOut(names), "in")).toEqual(names);
  expect(await namesOf(layOut(names), "in/data")).toEqual(["in/data/a.csv"]);
});

test.for(["in/*.txt", "in/**/*.txt"])("%s never passes over a name that it cannot open", async (pattern) => {
  const linked = layOut(["in/a.txt"], { "in/.#a.txt": "gone", "in/other.log": "gone", "in/z.txt": "gone" });
  await expect(list(linked, pattern)).rejects.toThrow(/z\.txt is a broken link/);
  const misnamed = layOut(["in/a.txt"]);
  writeFileSync(Buffer.concat([Buffer.from(misnamed.path("in/caf")), Buffer.from("\xe9.txt", "latin1")]), "");
  await expect(list(misnamed, pattern)).rejects.toThrow("its name is not valid UTF-8");
});
