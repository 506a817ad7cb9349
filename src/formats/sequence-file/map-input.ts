// SequenceFiles as the input of a streaming map task.

import type { InputSplit } from "../../model/attempts/task-work.ts";
import { HowdahError } from "../../model/errors.ts";
import { areSameWritableTypes, describeWritableTypes, type WritableTypes } from "../../model/record-formats.ts";
import { inputWritableTypes } from "../../model/stage-writable-types.ts";
import { createPairInput, type MapInput, type MapInputContext } from "../interfaces/map-input.ts";
import { openLineInput } from "../text/line-input.ts";
import { openSequenceFile, SequenceFileReader, type SequenceFile, type SequenceFileReadMode } from "./reader.ts";

export async function openSequenceFileInput(context: MapInputContext, as: SequenceFileReadMode): Promise<MapInput> {
  const types =
    inputWritableTypes({ format: { kind: "sequence", as }, key: { kind: "none" } }) ??
    requireSequenceFile(await readFirstHeader(context), context.firstSplit).types;
  return createSequenceFileInput(context, as, types);
}

/** Hadoop's AutoInputFormat, which reads a SequenceFile as it is stored, and any other file as lines. */
export async function openAutoInput(context: MapInputContext): Promise<MapInput> {
  const file = await readFirstHeader(context);
  return file ? createSequenceFileInput(context, "stored", file.types) : openLineInput(context);
}

/** Reads the header of the task's first file, through an empty split so that the read does not count as progress. */
function readFirstHeader({ opener, firstSplit }: MapInputContext): Promise<SequenceFile | null> {
  return opener.withFile({ ...firstSplit, length: 0 }, openSequenceFile);
}

function createSequenceFileInput(
  { wasm, opener, firstSplit }: MapInputContext,
  as: SequenceFileReadMode,
  types: WritableTypes,
): MapInput {
  const reader = new SequenceFileReader(wasm);
  return createPairInput(wasm, types, (split, consume) =>
    opener.withFile(split, async (input) => {
      const file = requireSequenceFile(await openSequenceFile(input), split);
      if (as === "stored" && !areSameWritableTypes(file.types, types)) {
        const message = `The SequenceFile ${split.file.path} has ${describeWritableTypes(file.types)}, and ${firstSplit.file.path} has ${describeWritableTypes(types)}.`;
        throw new HowdahError("INPUT_UNCLEAR", message, {
          remedy: "One map cannot read both. Use SequenceFileInputFormat, which gives each file maps of its own.",
        });
      }
      await consume(reader.readPairs(input, file, split, as));
    }),
  );
}

function requireSequenceFile(file: SequenceFile | null, { file: { path, size } }: InputSplit): SequenceFile {
  if (file) return file;
  const message = `The input ${path} is ${size === 0 ? "empty, and so " : ""}no SequenceFile.`;
  throw new HowdahError("INPUT_CORRUPT", message, {
    remedy: "Leave it out, or use -inputformat AutoInputFormat, which reads text files too.",
  });
}
