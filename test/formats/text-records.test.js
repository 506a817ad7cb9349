// Files as people save them, read as the records of a TypeScript job. CSV has tests of its own.

import fc from "fast-check";
import { expect, test } from "vitest";
import { RecordReader } from "../../src/formats/input/record-reader.ts";
import { wholeFileSplit } from "../../src/formats/streams/split-stream.ts";
import { isSplittableText } from "../../src/formats/text/encoding.ts";
import { splitFileBySize } from "../../src/formats/splits/split-planning.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { BadRecord } from "../../src/values/bad-record.ts";
import { jsonLines, lines, parquet, wholeFiles } from "../../src/sdk/formats.ts";
import { MiB } from "../../src/model/limits.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { seeded } from "../support/arbitraries.js";
import { textsOf } from "../support/fuzz.js";
import { python, sandbox } from "../support/sandbox.js";
import { readContext } from "../support/read-context.js";

const wasm = new Wasm(MiB, MiB);

/** A bad record comes as the text `LINE: REASON REMEDY`. */
async function read(content, format, splitBytes, box = sandbox()) {
  box.write({ data: content });
  const file = await fileStore.stat(box.path("data"));
  const reader = new RecordReader(readContext(wasm));
  const records = [];
  const splits = splitBytes ? splitFileBySize(file, splitBytes) : [wholeFileSplit(file)];
  for (const split of splits) {
    await reader.read(split, format, async (batch) => {
      for (const [index, record] of batch.records.entries()) {
        const place =
          record instanceof BadRecord && (await reader.locate(split, format, batch.recordNumberAt(index)));
        records.push(place ? `${place.line}: ${record.message} ${record.remedy ?? ""}` : record);
      }
      return true;
    });
  }
  return records;
}

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const AS_SAVED = {
  "as it is": (text) => text,
  "with a byte order mark": (text) => `\ufeff${text}`,
  "with CRLF": (text) => text.replaceAll("\n", "\r\n"),
  "with CR": (text) => text.replaceAll("\n", "\r"),
  "with no last line break": (text) => text.trimEnd(),
  "as UTF-16": utf16,
  "as big-endian UTF-16": (text) => utf16(text).swap16(),
};

test.for(Object.entries(AS_SAVED))("each text format reads the same %s", async ([, save]) => {
  expect(await read(save('{"a":"é"}\n\n2\n'), jsonLines())).toEqual([{ a: "é" }, 2]);
  expect(await read(save("é\n\nb\n"), lines())).toEqual(["é", "", "b"]);
});

test("a text file is refused as Parquet", async () => {
  await expect(read("a,b\n1,2\n3,4\n", parquet())).rejects.toMatchObject({
    failure: { message: expect.stringMatching(/is not Parquet/), remedy: expect.stringContaining("good copy") },
  });
});

test("text in another encoding is never misread", async () => {
  const bytes = Buffer.from("ok\ncaf\xe9 \x80\n", "latin1");
  expect(await read(bytes, lines())).toEqual(["ok", expect.stringMatching(/^2: it is not UTF-8.*windows-1252/)]);
  expect(await read(bytes, lines({ encoding: "windows-1252" }))).toEqual(["ok", "café €"]);
});

test("windows-1252 is decoded as Python decodes it", async () => {
  const script = `import json
known = bytes(byte for byte in range(32, 256) if bytes([byte]).decode("cp1252", "ignore"))
print(json.dumps([known.hex(), known.decode("cp1252")]))`;
  const [hex, text] = JSON.parse(python(script));
  const options = { encoding: "windows-1252" };
  expect(await read(Buffer.from(hex, "hex"), lines(options))).toEqual([text]);
  expect((await read(Buffer.from(hex, "hex"), wholeFiles(options)))[0].text).toBe(text);
});

test("a byte order mark wins over the named encoding, and such a file is not split", async () => {
  expect(await read("\ufeffé\n", lines({ encoding: "windows-1252" }))).toEqual(["é"]);
  expect(isSplittableText("a", Buffer.from("\ufeffé"), "windows-1252")).toBe(false);
  expect(isSplittableText("a", Buffer.from("\ufeffé"), undefined)).toBe(true);
});

test("UTF-16 without a mark is read if it is named", async () => {
  expect(await read(Buffer.from("é\nb", "utf16le"), lines({ encoding: "utf-16le" }))).toEqual(["é", "b"]);
});

test.for([
  ["UTF-16 that is cut short", utf16("ab").subarray(0, -1), undefined],
  ["half of a surrogate pair", utf16("a\ud83db"), undefined],
  ["bad Shift JIS", Buffer.from("618120", "hex"), "shift_jis"],
])("%s never becomes U+FFFD", async ([, bytes, encoding]) => {
  await expect(read(bytes, lines({ encoding }))).rejects.toMatchObject({ failure: { code: "INPUT_ENCODING" } });
  const [file] = await read(bytes, wholeFiles({ encoding }));
  expect(() => file.text).toThrow(BadRecord);
});

test("a whole file that is not UTF-8 has its bytes, and no text", async () => {
  const bytes = Buffer.from("caf\xe9", "latin1");
  const [file] = await read(bytes, wholeFiles());
  expect(file.bytes).toEqual(bytes);
  expect(() => file.text).toThrow("it is not UTF-8");
});

test("text reads the same in splits as whole, even with invalid bytes beside a real U+FFFD", async () => {
  const box = sandbox();
  const texts = textsOf(["\n", "\r", "\xc3\xa9", "a", "\xef\xbf\xbd", "\xe9"], 60);
  const property = fc.asyncProperty(texts, fc.integer({ min: 4, max: 60 }), async (text, splitBytes) => {
    const bytes = Buffer.from(`x\n${text}`, "latin1");
    expect(await read(bytes, lines(), splitBytes, box)).toEqual(await read(bytes, lines(), 0, box));
  });
  await fc.assert(property, seeded(200));
});
