// Files of records that are damaged.

import fc from "fast-check";
import { expect, test } from "vitest";
import { RecordReader } from "../../src/formats/input/record-reader.ts";
import { wholeFileSplit } from "../../src/formats/streams/split-stream.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { BadRecord } from "../../src/values/bad-record.ts";
import { csv, jsonLines } from "../../src/sdk/formats.ts";
import { MiB } from "../../src/model/limits.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { seeded } from "../support/arbitraries.js";
import { damages, outcomeOf } from "../support/damage.js";
import { textsOf } from "../support/fuzz.js";
import { sandbox } from "../support/sandbox.js";
import { readContext } from "../support/read-context.js";

const reader = new RecordReader(readContext(new Wasm(MiB, MiB)));

async function read(box, content, format) {
  box.write({ data: content });
  const records = [];
  await reader.read(wholeFileSplit(await fileStore.stat(box.path("data"))), format, (batch) => {
    records.push(...batch.records);
    return true;
  });
  return records;
}

// Quadratic work on this input would take many minutes.
test("a header may have 100,000 names", async () => {
  const header = Array.from({ length: 100_000 }, (_, index) => `c${index}`);
  const [row] = await read(sandbox(), `${header.join()}\n${header.join().toUpperCase()}\n`, csv());
  expect(row.c99999).toBe("C99999");
});

test("any text is refused as CSV, or gives rows that all have the same columns", async () => {
  const box = sandbox();
  const texts = textsOf([...'ab1,,;\t|"" \n\n\r', "sep=", "\ufeff", "__proto__"], 25);
  const formats = fc.constantFrom(csv(), csv({ skipRows: 1 }), csv({ columns: { a: "number?", b: "string?" } }));
  const property = fc.asyncProperty(texts, formats, async (text, format) => {
    const { value, code } = await outcomeOf(read(box, text, format));
    if (!value) {
      expect(code).toBe("INPUT_UNCLEAR");
      return;
    }
    const rows = value.filter((row) => !(row instanceof BadRecord));
    expect(new Set(rows.map((row) => Object.keys(row).join())).size).toBeLessThan(2);
  });
  await fc.assert(property, seeded(200));
});

test("damage to a line of JSON never changes the lines around it", async () => {
  const box = sandbox();
  const property = fc.asyncProperty(fc.json({ maxDepth: 2 }), damages, async (line, damage) => {
    const whole = Buffer.from(`${line}\n`);
    const bytes = Buffer.concat([Buffer.from('"first"\n'), whole, damage(whole), Buffer.from("\n"), whole]);
    const records = await read(box, bytes, jsonLines());
    expect([records[1], records.at(-1)]).toEqual([JSON.parse(line), JSON.parse(line)]);
  });
  await fc.assert(property, seeded(100));
});
