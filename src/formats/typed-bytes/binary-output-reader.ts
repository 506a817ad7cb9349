import { HowdahError } from "../../model/errors.ts";
import type { RecordFraming } from "../../model/record-formats.ts";
import { formatCount } from "../../util/text.ts";
import type { ByteSource, RecordSink } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import { TruncatedDataError, MalformedDataError, type ByteCursor } from "../../records/byte-strings.ts";
import { PairWriter, type Pair } from "../../records/pairs.ts";
import { allocateReadBuffer, parseStream, positionOf, type StreamItemParser } from "../streams/stream-parser.ts";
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
      parse(window, found) {
        const key = readField(window);
        const value = readField(window);
        found.push([key, value]);
      },
    };
    this.#pairWriter = new PairWriter(wasm);
    this.#readBuffer = allocateReadBuffer(wasm);
  }

  /**
   * Parses `source` into `sink`. If the output ends inside a record, the error is returned and not thrown, because the
   * program's exit status may explain the failure better.
   */
  async readInto(source: ByteSource, sink: RecordSink, origin: string): Promise<HowdahError | void> {
    try {
      for await (const pairs of parseStream(source, this.#readBuffer, this.#parser))
        await this.#pairWriter.write(pairs, sink, origin);
    } catch (error) {
      if (!(error instanceof MalformedDataError)) throw error;
      const failure = this.#toBadRecordError(error, origin);
      if (error instanceof TruncatedDataError) return failure;
      throw failure;
    }
  }

  #toBadRecordError(error: MalformedDataError, origin: string): HowdahError {
    const place = `In the record at byte ${formatCount(positionOf(error))} of ${origin}`;
    const prefix = this.#framing === "typed" ? "its type's code" : "its length in 4 bytes";
    return new HowdahError("BAD_RECORD", `${place}, which must be ${this.#framing} bytes, ${error.message}.`, {
      remedy:
        `The program must write a key and a value for each record, each after ${prefix}, ` +
        "and nothing else. If it prints lines, set stream.map.output or stream.reduce.output to text, without -io.",
    });
  }
}
