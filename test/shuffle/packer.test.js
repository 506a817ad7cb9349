import { rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { Writable } from "node:stream";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import {
  indexEntryPosition,
  INDEX_ENTRY_BYTES,
  RUN_FILE_HEADER,
  writeIndexEntry,
} from "../../src/shuffle/run-index.ts";
import { sendPartition } from "../../src/shuffle/server/send-map-output.ts";
import { pack } from "../../src/shuffle/server/packer/pack.ts";
import { SegmentPacker } from "../../src/shuffle/server/packer/packer.ts";
import { seeded } from "../support/arbitraries.js";
import { sandbox } from "../support/sandbox.js";

/** Writes a map output of one partition for each size, and returns what should be sent of each. */
function writeOutputs(folder, sizes, upToBytes = Infinity) {
  return sizes.map((bytes, map) => {
    const entry = Buffer.alloc(INDEX_ENTRY_BYTES);
    const segment = Buffer.alloc(bytes, `${map} is 1234567`);
    writeIndexEntry(entry, { offset: indexEntryPosition(1), bytes, largestBlock: bytes, checksum: map });
    writeFileSync(`${folder}/${map}`, Buffer.concat([RUN_FILE_HEADER, entry, segment]));
    return bytes > upToBytes ? entry : Buffer.concat([entry, segment]);
  });
}

async function answerOf(packer, folder, count, upToBytes = Infinity) {
  const pieces = [];
  const to = new Writable({
    write(piece, _encoding, done) {
      pieces.push(Buffer.from(piece));
      done();
    },
  });
  const maps = Array.from({ length: count }, (_, map) => String(map));
  await sendPartition(packer, folder, { maps, partition: 0, upToBytes }, to);
  return Buffer.concat(pieces);
}

test("a response is the same wherever the packer's buffer ends", async () => {
  const { dir } = sandbox();
  const cases = [
    fc.array(fc.nat(90), { maxLength: 6 }),
    fc.nat(120),
    fc.integer({ min: INDEX_ENTRY_BYTES, max: 150 }),
  ];
  await fc.assert(
    fc.asyncProperty(...cases, async (sizes, upToBytes, room) => {
      const expected = Buffer.concat(writeOutputs(dir, sizes, upToBytes));
      const cramped = { pack: (packing) => pack({ ...packing, into: packing.into.subarray(0, room) }) };
      expect(await answerOf(cramped, dir, sizes.length, upToBytes)).toEqual(expected);
    }),
    seeded(200),
  );
});

test("the packer thread serves many map outputs, some of them large, to several reduces at once", async () => {
  const { dir } = sandbox();
  const packer = new SegmentPacker();
  onTestFinished(() => packer.close());
  const sizes = Array.from({ length: 1100 }, (_, map) => (map % 500 === 7 ? 2.5e6 : map));
  const expected = Buffer.concat(writeOutputs(dir, sizes));
  const answers = await Promise.all([1, 2, 3].map(() => answerOf(packer, dir, sizes.length)));
  expect(answers.map((answer) => answer.equals(expected))).toEqual([true, true, true]);
});

const HARMS = {
  gone: (path) => rmSync(path),
  "cut short": (path) => truncateSync(path, indexEntryPosition(1) + 4),
  "a link": (path) => {
    rmSync(path);
    symlinkSync("0", path);
  },
};

test.for(Object.keys(HARMS))(
  "a map output that is %s ends the response with an entry that cannot be read",
  async (harm) => {
    const { dir } = sandbox();
    const [first] = writeOutputs(dir, [5, 5, 5]);
    HARMS[harm](`${dir}/1`);
    expect(await answerOf({ pack }, dir, 3)).toEqual(Buffer.concat([first, Buffer.alloc(INDEX_ENTRY_BYTES)]));
  },
);
