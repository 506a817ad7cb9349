import { HowdahError } from "../../model/errors.ts";
import type { RecordFraming } from "../../model/record-formats.ts";
import { formatCount } from "../../util/text.ts";
import type { ByteSource, RecordSink } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import { TruncatedDataError, MalformedDataError, type ByteCursor } from "../../records/byte-strings.ts";
import { PairWriter, type Pair } from "../../records/pairs.ts";
import { parseStream, STREAM_READ_BYTES, type StreamItemParser } from "../streams/stream-parser.ts";
import { readTypedValue } from "./typed-bytes.ts";

/** Turns a program's typed or raw bytes into records. */
export class BinaryOutputReader {
  readonly #framing: RecordFraming;
  readonly #parser: StreamItemParser<Pair>;
  readonly #pairWriter: PairWriter;
  readonly #readBuffer: Buffer;

  constructor(wasm: Wasm, framing: RecordFraming) {
    const readField = framing === "typed" ? readTypedValue : (cursor: ByteCursor) => cursor.takeWithInt32Length();
    this.#framing = framing;
    this.#parser = {
      what: "a record",
      maxBytes: wasm.maxLineBytes,
      parse: (window, found) => void found.push([readField(window), readField(window)]),
    };
    this.#pairWriter = new PairWriter(wasm);
    this.#readBuffer = wasm.view(wasm.kernels.allocate(STREAM_READ_BYTES), STREAM_READ_BYTES);
  }

  /** Output that ends inside a record is returned as an error, not thrown: the program's exit may explain it better. */
  async readInto(source: ByteSource, sink: RecordSink, origin: string): Promise<HowdahError | void> {
    try {
      for await (const pairs of parseStream(source, this.#readBuffer, this.#parser))
        await this.#pairWriter.write(pairs, sink, origin);
    } catch (error) {
      if (!(error instanceof MalformedDataError)) throw error;
      const place = `In the record at byte ${formatCount(error.position!)} of ${origin}`;
      const badRecordError = new HowdahError(
        "BAD_RECORD",
        `${place}, which must be ${this.#framing} bytes, ${error.message}.`,
        {
          remedy:
            `The program must write a key and a value for each record, ${this.#framing === "typed" ? "each after its type's code" : "each after its length in 4 bytes"}, ` +
            "and nothing else. If it prints lines, set stream.map.output or stream.reduce.output to text, without -io.",
        },
      );
      if (error instanceof TruncatedDataError) return badRecordError;
      throw badRecordError;
    }
  }
}
