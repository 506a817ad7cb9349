// The classes that a job's properties declare for its keys and values.

import { badOption } from "../../model/errors.ts";
import { shortNameOf, typesFramed, WRITABLE, type RecordTypes, type Writable } from "../../model/record-formats.ts";
import { nearest } from "../../util/text.ts";
import { looksLikeClass } from "./classes.ts";
import { modeOf, type Stages } from "./stages.ts";
import type { Translation } from "./translation.ts";

/** One of Hadoop's own may be named without its package. */
export function declaredClass({ properties }: Translation, property: string): Writable | undefined {
  const name = properties.text(property)?.trim();
  if (name === undefined || looksLikeClass(name) || /^[a-z_]\w*\.[\w$]+$/.test(name)) return name;
  const known = Object.values(WRITABLE);
  const found = known.find((writable) => shortNameOf(writable) === name);
  if (found) return found;
  const guess = nearest(name, known.map(shortNameOf));
  throw badOption(
    `${property} is ${name}, which is no class.`,
    guess ? `Did you mean ${guess}?` : `Give a full name, such as ${WRITABLE.text}.`,
  );
}

export function declaredOutputTypes(translation: Translation): RecordTypes {
  return {
    key: declaredClass(translation, "mapreduce.job.output.key.class") ?? WRITABLE.long,
    value: declaredClass(translation, "mapreduce.job.output.value.class") ?? WRITABLE.text,
  };
}

/** What Hadoop expects of a mapper that is no program. */
export function declaredMapTypes(translation: Translation, reducer: Stages["reducer"]): RecordTypes {
  const { args, properties } = translation;
  const isSet = (property: string) => args.has("io") || properties.text(property) !== undefined;
  const typesSetBy = (property: string) => typesFramed(modeOf(translation, property).framing);
  const byDefault = isSet("stream.map.output")
    ? typesSetBy("stream.map.output")
    : reducer.kind === "program" || isSet("stream.reduce.output")
      ? typesSetBy("stream.reduce.output")
      : declaredOutputTypes(translation);
  return {
    key: declaredClass(translation, "mapreduce.map.output.key.class") ?? byDefault.key,
    value: declaredClass(translation, "mapreduce.map.output.value.class") ?? byDefault.value,
  };
}
