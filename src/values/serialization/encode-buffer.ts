import { formatSize } from "../../util/units.ts";
import { checkWellFormedText } from "../value-error.ts";

/** Up to this length, a loop copies a string more quickly than a call into Node. */
export const SHORT_STRING_LENGTH = 40;
/** Room for a tag, a terminator and a number, which are written without a capacity check. */
const SPARE_BYTES = 16;

/** The buffer in which one key and its value are encoded. */
export class EncodeBuffer {
  readonly bytes: Buffer;
  readonly view: DataView;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Writes UTF-8 from `at` on, and returns where it stopped. */
  writeText(text: string, at: number): number {
    const { bytes } = this;
    if (at + 3 * text.length + SPARE_BYTES > bytes.length) this.checkCapacity(at + Buffer.byteLength(text));
    if (text.length <= SHORT_STRING_LENGTH) {
      let done = 0;
      for (; done < text.length; done++) {
        const code = text.charCodeAt(done);
        if (code >= 0x80) break;
        bytes[at + done] = code;
      }
      if (done === text.length) return at + done;
    }
    checkWellFormedText(text);
    return at + bytes.write(text, at);
  }

  checkCapacity(end: number): void {
    if (end + SPARE_BYTES > this.bytes.length)
      throw new RangeError(`A key and its value, or a row, are over the limit of ${formatSize(this.bytes.length)}`);
  }
}
