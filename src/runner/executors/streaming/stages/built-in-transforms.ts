// The mappers and reducers of Hadoop's library that a streaming job can name, such as InverseMapper and LongSumReducer.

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
import { LongSum } from "./long-sum.ts";

/** What Java's StringTokenizer takes for a word. */
const TOKEN = /[^ \t\n\r\f]+/g;

export function createBuiltInTransform(stage: LibraryMapper | LibraryReducer, types: WritableTypes): PairTransform {
  const showKey = getWritableSerializer(types.key).show;
  const showValue = getWritableSerializer(types.value).show;
  switch (stage.kind) {
    case "inverse":
      return { each: (pairs) => pairs.map(([key, value]) => [value, key]) };
    case "tokens":
      return {
        *each(pairs) {
          const tokens = new RegExp(TOKEN);
          for (const [, value] of pairs) {
            const text = showValue(value);
            for (let token = tokens.exec(text); token; token = tokens.exec(text)) yield [token[0], "1"];
          }
        },
      };
    case "matches": {
      const pattern = new RegExp(stage.pattern.source, `${stage.pattern.flags}g`);
      return {
        *each(pairs) {
          for (const [, value] of pairs) {
            for (const match of toUnicode(showValue(value)).matchAll(pattern)) {
              const found = match[stage.group];
              if (found !== undefined) yield [fromUnicode(found), "1"];
            }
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

/** Hadoop's FieldSelectionMapReduce, which builds a new key and value from numbered fields, like `cut`. */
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
        const field = fields[index] ?? "";
        chosen.push(field);
        bytes += field.length + 1;
        if (bytes > MAX_LINE_BYTES + 1) throw new OversizedItemError("a record", MAX_LINE_BYTES);
      }
    }
    return chosen.join(separator);
  };
  return {
    *each(pairs) {
      for (const [key, value] of pairs) {
        const text = (source === "value" ? "" : showKey(key)) + (isMapper ? "" : separator) + showValue(value);
        const fields = text.split(separator);
        // Java's `split` drops trailing empty fields.
        while (text !== "" && fields.at(-1) === "") fields.pop();
        const newKey = select(fields, stage.key, null);
        const newValue = select(fields, stage.value, restFrom);
        yield isMapper && stage.key.length === 0 ? [newValue, ""] : [newKey, newValue];
      }
    },
  };
}

/** Hadoop's LongSumReducer. */
function sumLongs(showKey: PayloadConversion, showValue: PayloadConversion): PairTransform {
  let group: ByteString | null = null;
  let sum = new LongSum();
  function* end(): Iterable<Pair> {
    if (group !== null) yield [group, sum.toString()];
    group = null;
    sum = new LongSum();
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
        sum.add(number);
      }
    },
  };
}

function notLongError(key: ByteString, value: ByteString): HowdahError {
  const quote = (bytes: ByteString) => quoteExcerpt(toUnicode(bytes.slice(0, 400)));
  return new HowdahError(
    "BAD_RECORD",
    `The key ${quote(key)} has the value ${quote(value)}, not a whole number of 64 bits.`,
    {
      remedy: "LongSumReducer adds only those. For fractions, use -reducer aggregate with DoubleValueSum.",
    },
  );
}
