import { HowdahError } from "../../model/errors.ts";
import type { Framing } from "../../model/record-formats.ts";
import { formatCount } from "../../util/text.ts";
import type { ByteSource, RecordSink } from "../../records/streams.ts";
import type { Wasm } from "../../records/wasm.ts";
import { CutShort, Malformed, type Cursor } from "../../records/byte-strings.ts";
import { PairOutlet, type Pair } from "../../records/pairs.ts";
import { parseStream, READ_BYTES, type StreamFormat } from "./stream-parser.ts";
import { takeTyped } from "./typed-bytes.ts";

/** Turns a program's typed or raw bytes into records. */
export class FramedReader {
  readonly #framing: Framing;
  readonly #format: StreamFormat<Pair>;
  readonly #outlet: PairOutlet;
  readonly #space: Buffer;

  constructor(wasm: Wasm, framing: Framing) {
    const take = framing === "typed" ? takeTyped : (cursor: Cursor) => cursor.sized();
    this.#framing = framing;
    this.#format = {
      what: "a record",
      maxBytes: wasm.maxLineBytes,
      parse: (window, found) => void found.push([take(window), take(window)]),
    };
    this.#outlet = new PairOutlet(wasm);
    this.#space = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  }

  /** Output that ends inside a record is returned as an error, not thrown: the program's exit may explain it better. */
  async pour(source: ByteSource, sink: RecordSink, origin: string): Promise<HowdahError | void> {
    try {
      for await (const pairs of parseStream(source, this.#space, this.#format))
        await this.#outlet.pour(pairs, sink, origin);
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      const place = `In the record at byte ${formatCount(error.position!)} of ${origin}`;
      const fault = new HowdahError(
        "BAD_RECORD",
        `${place}, which must be ${this.#framing} bytes, ${error.message}.`,
        {
          remedy:
            `The program must write a key and a value for each record, ${this.#framing === "typed" ? "each after its type's code" : "each after its length in 4 bytes"}, ` +
            "and nothing else. If it prints lines, set stream.map.output or stream.reduce.output to text, without -io.",
        },
      );
      if (error instanceof CutShort) return fault;
      throw fault;
    }
  }
}
