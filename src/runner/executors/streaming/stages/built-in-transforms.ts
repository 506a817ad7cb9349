// Hadoop's own mappers and reducers.

import { HowdahError } from "../../../../model/errors.ts";
import { MAX_LINE_BYTES } from "../../../../model/limits.ts";
import type {
  FieldRange,
  FieldSelectionStage,
  LibraryMapper,
  LibraryReducer,
  WritableTypes,
} from "../../../../model/record-formats.ts";
import { quoteExcerpt } from "../../../../util/text.ts";
import {
  fromUnicode,
  toBuffer,
  toUnicode,
  type ByteString,
  OversizedItemError,
} from "../../../../records/byte-strings.ts";
import type { Pair, PairTransform } from "../../../../records/pairs.ts";
import { getWritableSerializer, type PayloadConversion } from "../../../../formats/typed-bytes/writables.ts";
import { parseLong } from "../../../../util/java-numbers.ts";

/** What Java's StringTokenizer takes for a word. */
const TOKEN = /[^ \t\n\r\f]+/g;

export function createBuiltInTransform(stage: LibraryMapper | LibraryReducer, types: WritableTypes): PairTransform {
  const [showKey, showValue] = [getWritableSerializer(types.key).show, getWritableSerializer(types.value).show];
  switch (stage.kind) {
    case "inverse":
      return { each: (pairs) => pairs.map(([key, value]) => [value, key]) };
    case "tokens":
      return {
        *each(pairs) {
          const tokens = new RegExp(TOKEN);
          for (const [, value] of pairs)
            for (let text = showValue(value), token; (token = tokens.exec(text));) yield [token[0], "1"];
        },
      };
    case "matches": {
      const pattern = new RegExp(stage.pattern.source, `${stage.pattern.flags}g`);
      return {
        *each(pairs) {
          for (const [, value] of pairs) {
            for (const { [stage.group]: found } of toUnicode(showValue(value)).matchAll(pattern))
              if (found !== undefined) yield [fromUnicode(found), "1"];
          }
        },
      };
    }
    case "fields":
      return selectFields(stage, showKey, showValue);
    case "longSum":
      return sumLongs(showKey, showValue);
  }
}

function selectFields(
  stage: FieldSelectionStage,
  showKey: PayloadConversion,
  showValue: PayloadConversion,
): PairTransform {
  const { source, restFrom } = stage;
  const separator = fromUnicode(stage.separator);
  const isMapper = source !== "keySeparatorAndValue";
  const select = (fields: ByteString[], ranges: FieldRange[], from: number | null) => {
    const chosen: ByteString[] = [];
    let bytes = 0;
    for (const [first, last] of [...ranges, [from ?? Infinity, fields.length - 1] as const]) {
      for (let index = first; index <= last; index++) {
        chosen.push(fields[index] ?? "");
        if ((bytes += chosen.at(-1)!.length + 1) > MAX_LINE_BYTES + 1)
          throw new OversizedItemError("a record", MAX_LINE_BYTES);
      }
    }
    return chosen.join(separator);
  };
  return {
    *each(pairs) {
      for (const [key, value] of pairs) {
        const text = (source === "value" ? "" : showKey(key)) + (isMapper ? "" : separator) + showValue(value);
        const fields = text.split(separator);
        // As in Java, empty fields at the end are none.
        while (text !== "" && fields.at(-1) === "") fields.pop();
        const [newKey, newValue] = [select(fields, stage.key, null), select(fields, stage.value, restFrom)];
        yield isMapper && stage.key.length === 0 ? [newValue, ""] : [newKey, newValue];
      }
    },
  };
}

/** Sums wrap around at 64 bits, as Java's do. */
function sumLongs(showKey: PayloadConversion, showValue: PayloadConversion): PairTransform {
  let group: ByteString | null = null;
  // Small numbers are summed apart, since that is much faster.
  let [small, large] = [0, 0n];
  function* end(): Iterable<Pair> {
    if (group !== null) yield [group, String(large === 0n ? small : BigInt.asIntN(64, large + BigInt(small)))];
    [group, small, large] = [null, 0, 0n];
  }
  return {
    end,
    *each(pairs) {
      for (const [key, value, repeats] of pairs) {
        if (!repeats) yield* end();
        group ??= key;
        const text = showValue(value);
        const number = /^\d{1,9}$/.test(text) ? Number(text) : parseLong(toBuffer(text), 0, text.length);
        if (number === null) throw notLongError(showKey(key), text);
        if (typeof number === "number" && Number.isSafeInteger(small + number)) small += number;
        else large += BigInt(number);
      }
    },
  };
}

function notLongError(key: ByteString, value: ByteString): HowdahError {
  const [shownKey, shownValue] = [key, value].map((bytes) => quoteExcerpt(toUnicode(bytes.slice(0, 400))));
  return new HowdahError(
    "BAD_RECORD",
    `The key ${shownKey} has the value ${shownValue}, not a whole number of 64 bits.`,
    {
      remedy: "LongSumReducer adds only those. For fractions, use -reducer aggregate with DoubleValueSum.",
    },
  );
}
