import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compressChunk, decompressChunk } from "../../src/formats/codecs/snappy-lz4.ts";
import { compressibleBytes, seeded } from "../support/arbitraries.js";
import { referencePython } from "../support/references.js";
import { sandbox } from "../support/sandbox.js";

test.for([
  ["snappy", "snappy"],
  ["lz4", "lz4_raw"],
])("Arrow reads the %s that Howdah writes, and the other way round", async ([codec, arrowCodec]) => {
  const plains = fc.sample(compressibleBytes, seeded(100)).filter((plain) => plain.length > 0);
  const box = sandbox();
  for (const [index, plain] of plains.entries())
    box.write({ [`${index}.plain`]: plain, [`${index}.howdah`]: Buffer.from(compressChunk(codec, plain)) });
  const script = `
from pathlib import Path
codec = pa.Codec(given)
same = 0
for path in Path().glob("*.plain"):
    plain = path.read_bytes()
    same += codec.decompress(path.with_suffix(".howdah").read_bytes(), len(plain), asbytes=True) == plain
    path.with_suffix(".arrow").write_bytes(codec.compress(plain, asbytes=True))
answer(same)`;
  expect(await referencePython(box, script, arrowCodec)).toBe(plains.length);
  for (const [index, plain] of plains.entries())
    expect(plain.equals(decompressChunk(codec, readFileSync(box.path(`${index}.arrow`)), plain.length))).toBe(true);
});
