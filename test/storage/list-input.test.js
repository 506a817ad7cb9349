import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { resolveLocationPattern } from "../../src/client/locations.ts";
import { listInput } from "../../src/storage/listing/list-input.ts";
import { sandbox } from "../support/sandbox.js";

const NAMES = [
  "a/1",
  "a/2",
  "a/_skip",
  "b/1",
  "b/x.log",
  "b/deep/3",
  "(c)!/+",
  "d[1]/é",
  "e/a-b",
  "e/a*b",
  "e/axb",
];
const layOut = () => sandbox(Object.fromEntries(NAMES.map((name) => [name, ""])), "odd [name] {1,2}");

async function list(box, pattern, recursive = false) {
  const { files } = await listInput(
    [resolveLocationPattern(pattern, box.dir)],
    { rules: "hadoop", recursive },
    () => {},
  );
  return files.map(({ path }) => path.slice(box.dir.length + 1));
}

test.for([
  ["a", ["a/1", "a/2"]],
  ["./a/", ["a/1", "a/2"]],
  ["*/1", ["a/1", "b/1"]],
  ["a/*", ["a/1", "a/2"]],
  ["[^a]/[0-9]", ["b/1"]],
  ["[!b]/?", ["a/1", "a/2"]],
  ["{b/{deep/3,x.log},a/1}", ["a/1", "b/deep/3", "b/x.log"]],
  ["{a,a,nowhere}/1", ["a/1"]],
  ["(c)!/*", ["(c)!/+"]],
  ["d[1]", ["d[1]/é"]],
  ["d\\[1\\]/?", ["d[1]/é"]],
  ["e/a\\*b", ["e/a*b"]],
  ["e/a[*-]b", ["e/a*b", "e/a-b"]],
])("%s", async ([pattern, expected]) => expect(await list(layOut(), pattern)).toEqual(expected));

test("a file: URL is a path", async () => {
  const box = sandbox({ "a/1": "" });
  for (const scheme of ["file:", "file://"]) expect(await list(box, `${scheme}${box.dir}/a`)).toEqual(["a/1"]);
});

test.for([
  ["nowhere", "does not exist"],
  ["a/1/below", "does not exist"],
  ["a/*.csv", "matches no file"],
  ["a/_skip", "is hidden"],
  ["b", "holds a folder"],
  ["a/[9-0]", "runs backwards"],
  ["gs://a/b", "does not support the location"],
  ["", "is empty"],
])("%j is refused: %s", ([pattern, message]) => expect(list(layOut(), pattern)).rejects.toThrow(message));

test("links are followed, and what cannot be read is named", async () => {
  const box = layOut();
  symlinkSync("../b", box.path("a/link"));
  expect(await list(box, "a", true)).toEqual(["a/1", "a/2", "a/link/1", "a/link/deep/3", "a/link/x.log"]);
  symlinkSync("gone", box.path("e/broken"));
  await expect(list(box, "e")).rejects.toThrow("e/broken is a broken link");
  execFileSync("mkfifo", [box.path("pipe")]);
  await expect(list(box, "pipe")).rejects.toThrow("is a pipe or a device");
});
