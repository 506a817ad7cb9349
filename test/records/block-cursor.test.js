import { expect, test } from "vitest";
import { BlockCursor } from "../../src/records/block-cursor.ts";

function recordsIn(block, cursor = new BlockCursor()) {
  const records = [];
  cursor.reset(block);
  while (cursor.hasNext()) {
    const repeatsKey = cursor.advance();
    const key = block.toString("latin1", cursor.keyStart, cursor.keyEnd);
    records.push([key, block.toString("latin1", cursor.valueStart, cursor.valueEnd), repeatsKey]);
  }
  return records;
}

test("the example block of docs/internals/stored-data.md is read as its three records", () => {
  expect(recordsIn(Buffer.from("02016131053232000162", "hex"))).toEqual([
    ["a", "1", false],
    ["a", "22", true],
    ["b", "", false],
  ]);
});

test("lengths of several bytes are read, and a cursor can move on to another block", () => {
  const key = "k".repeat(128);
  const value = "v".repeat(8192);
  const cursor = new BlockCursor();
  expect(recordsIn(Buffer.from(`\x80\x80\x01\x80\x01${key}${value}`, "latin1"), cursor)).toEqual([
    [key, value, false],
  ]);
  expect(recordsIn(Buffer.from("000162", "hex"), cursor)).toEqual([["b", "", false]]);
  expect(recordsIn(Buffer.alloc(0), cursor)).toEqual([]);
});
