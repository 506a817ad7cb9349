import { chmodSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { SpareFolder } from "../../src/storage/spare-folder.ts";
import { sandbox } from "../support/sandbox.js";

function withSpare() {
  const [box, folders] = [sandbox(), new SpareFolder()];
  mkdirSync(box.path("parent"));
  const at = (name) => box.path(`parent/${name}`);
  folders.make(at("first"));
  const { mode } = statSync(at("first"));
  expect(folders.keepIfEmpty(at("first"))).toBe(true);
  return { at, folders, mode };
}

test("an empty folder serves again, as good as new", () => {
  const { at, folders, mode } = withSpare();
  chmodSync(at("first"), 0o500);
  folders.make(at("second"));
  expect([readdirSync(at("")), statSync(at("second")).mode]).toEqual([["second"], mode]);
});

test("one that has been written to since does not", () => {
  const { at, folders } = withSpare();
  writeFileSync(at("first/late"), "");
  folders.make(at("second"));
  expect([readdirSync(at("first")), readdirSync(at("second"))]).toEqual([["late"], []]);
});

test("a link is never kept, and a parent that has gone is not made again", () => {
  const { at, folders } = withSpare();
  symlinkSync("first", at("link"));
  expect(folders.keepIfEmpty(at("link"))).toBe(false);
  rmSync(at(""), { recursive: true });
  expect(() => folders.make(at("second"))).toThrow("ENOENT");
});
