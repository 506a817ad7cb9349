// What one process reads from another: the shuffle's answers, and a tracker's messages.

import { on, once } from "node:events";
import { createServer } from "node:net";
import { basename } from "node:path";
import { PassThrough } from "node:stream";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { parseFetchedSegments } from "../../src/shuffle/client/fetch-response.ts";
import { RunWriter } from "../../src/shuffle/run-writer.ts";
import { SegmentReader } from "../../src/shuffle/segment-reader.ts";
import { RangeClient } from "../../src/net/range-client.ts";
import { sendPartition } from "../../src/shuffle/server/send-map-output.ts";
import { pack } from "../../src/shuffle/server/packer/pack.ts";
import { TrackerLink } from "../../src/worker/cluster/tracker-link.ts";
import { seeded } from "../support/arbitraries.js";
import { damages } from "../support/damage.js";
import { mutationsOf } from "../support/fuzz.js";
import { sandbox } from "../support/sandbox.js";

function blocksIn(segment) {
  const space = Buffer.alloc(segment.bufferBytes);
  const blocks = [];
  const reader = new SegmentReader(segment, space);
  try {
    for (let length = reader.nextBlock(); length > 0; length = reader.nextBlock())
      blocks.push(space.toString("latin1", 0, length));
    return blocks;
  } finally {
    reader.close();
  }
}

test.for(["inMemory", "saved"])(
  "a damaged answer that is %s gives the maps' own bytes, or is charged to a map",
  async (way) => {
    const box = sandbox();
    const outputs = [null, "lz4", "deflate", null].map((codec, index) => {
      const blocks = index === 3 ? [] : ["a".repeat(60), `of map ${index}`];
      const path = box.path(`attempt_1_0001_m_00000${index}_0`);
      const writer = new RunWriter(path, 1, codec);
      for (const block of blocks) writer.writeBlock(Buffer.from(block));
      writer.endSegment();
      writer.finish();
      writer.close();
      return { path, blocks };
    });
    const maps = outputs.map(({ path }) => basename(path));
    const wire = new PassThrough();
    const copies = [];
    wire.on("data", (piece) => copies.push(Buffer.from(piece)));
    await sendPartition({ pack }, box.dir, { maps, partition: 0, upToBytes: Infinity }, wire);
    const read = (bytes) => {
      box.write({ answer: bytes });
      const answer = way === "inMemory" ? { inMemory: bytes } : { path: box.path("answer") };
      return parseFetchedSegments(answer, { worker: "ada", maps }, Infinity, null).map(blocksIn);
    };
    const whole = Buffer.concat(copies);
    const wanted = outputs.map(({ blocks }) => blocks);
    expect(read(whole)).toEqual(wanted);
    const property = fc.property(damages, (damage) => {
      let found;
      try {
        found = read(damage(whole));
      } catch (error) {
        expect(error.failure, error.stack).toMatchObject({
          code: "SCRATCH_CORRUPT",
          damagedMap: expect.toBeOneOf(maps),
        });
        return;
      }
      expect(found).toEqual(wanted);
    });
    fc.assert(property, seeded(300));
  },
);

test("a range is read however its answer arrives, and a damaged head never shifts or shortens it", async () => {
  let pieces;
  const answer = async (socket) => {
    for (const piece of pieces) await new Promise((resolve) => socket.write(piece, () => setImmediate(resolve)));
    socket.end();
  };
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on("error", () => {}).once("data", () => void answer(socket));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const body = Buffer.from("0123456789 \0\xff", "latin1");
  const head = Buffer.from(`HTTP/1.1 200 OK\r\nContent-Length: ${body.length}\r\nConnection: keep-alive\r\n\r\n`);
  const get = (bytes, cuts) => {
    const ends = [...cuts.map((cut) => cut % bytes.length).toSorted((a, b) => a - b), bytes.length];
    pieces = ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
    const client = new RangeClient(`http://127.0.0.1:${server.address().port}`, "t", {});
    const into = Buffer.alloc(body.length);
    return client
      .get("/", into)
      .then(
        () => into,
        (error) => error.message,
      )
      .finally(() => client.close());
  };
  const property = fc.asyncProperty(fc.array(fc.nat(), { maxLength: 4 }), damages, async (cuts, damage) => {
    expect(await get(Buffer.concat([head, body]), cuts)).toEqual(body);
    const found = await get(Buffer.concat([damage(head), body]), []);
    expect(found).toEqual(typeof found === "string" ? expect.stringMatching(/^it /) : body);
  });
  await fc.assert(property, seeded(60));
});

test("no message from a tracker ends a worker's link for good, or lets an older tracker give it orders", async () => {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  server.on("connection", (socket) => socket.once("message", () => server.emit("greeted", socket)));
  const greetings = on(server, "greeted");
  const obeyed = [];
  const owner = {
    createHello: async () => ({}),
    acceptCredentials() {},
    inventory: () => ({ attempts: [] }),
    health: () => ({}),
    handleCommand: (order) => obeyed.push(order),
    onTrackerHeartbeat() {},
  };
  const link = new TrackerLink({ url: `http://127.0.0.1:${server.address().port}`, token: "t" }, owner, {
    warn() {},
  });
  const running = link.run();
  onTestFinished(() => {
    link.leave();
    server.close();
    return running;
  });
  const messages = [
    { kind: "heartbeat", epoch: 7 },
    { kind: "acknowledged", attempt: "a", epoch: 7 },
    { kind: "refused", failure: { code: "JOIN_REFUSED" }, epoch: 7 },
  ];
  const texts = fc.oneof(
    fc.constantFrom("", "null", "{", "7", "{}", '{"epoch":"x"}'),
    ...messages.map((message) => mutationsOf(message).map((odd) => JSON.stringify(odd))),
  );
  const property = fc.asyncProperty(texts, async (text) => {
    const socket = await Promise.race([greetings.next().then(({ value }) => value[0]), running]);
    socket.send(JSON.stringify({ kind: "welcome", epoch: 7 }));
    socket.send(text);
    socket.send(JSON.stringify({ kind: "command", command: "stale", epoch: 6 }));
    socket.close();
    await once(socket, "close");
    expect(obeyed).toEqual([]);
  });
  await fc.assert(property, { ...seeded(20), examples: [["{}"]], endOnFailure: true });
});
