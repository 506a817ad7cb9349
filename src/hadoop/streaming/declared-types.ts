// The classes that a job's properties declare for its keys and values.

import { badOptionError } from "../../model/errors.ts";
import {
  simpleClassName,
  writableTypesForFraming,
  WRITABLE,
  type WritableTypes,
  type WritableClass,
} from "../../model/record-formats.ts";
import { findClosestMatch } from "../../util/text.ts";
import { looksLikeJavaClass } from "./java-classes.ts";
import { resolveIoMode, type StreamingStages } from "./stages.ts";
import type { TranslationContext } from "./translation-context.ts";

/** Returns the class's full name. One of Hadoop's own classes may be named without its package. */
export function declaredClass({ properties }: TranslationContext, property: string): WritableClass | undefined {
  const name = properties.getString(property)?.trim();
  if (name === undefined || looksLikeJavaClass(name) || /^[a-z_]\w*\.[\w$]+$/.test(name)) return name;
  const known = Object.values(WRITABLE);
  const found = known.find((writable) => simpleClassName(writable) === name);
  if (found) return found;
  const suggestion = findClosestMatch(name, known.map(simpleClassName));
  throw badOptionError(
    `${property} is ${name}, which is no class.`,
    suggestion ? `Did you mean ${suggestion}?` : `Give a full name, such as ${WRITABLE.text}.`,
  );
}

export function declaredOutputTypes(context: TranslationContext): WritableTypes {
  return {
    key: declaredClass(context, "mapreduce.job.output.key.class") ?? WRITABLE.long,
    value: declaredClass(context, "mapreduce.job.output.value.class") ?? WRITABLE.text,
  };
}

/** Returns the types that Hadoop expects from a mapper that is not a program. */
export function declaredMapOutputTypes(
  context: TranslationContext,
  reducer: StreamingStages["reducer"],
): WritableTypes {
  const { args, properties } = context;
  const isSet = (property: string) => args.has("io") || properties.getString(property) !== undefined;
  const typesSetBy = (property: string) => writableTypesForFraming(resolveIoMode(context, property).framing);
  const findDefaultTypes = () => {
    if (isSet("stream.map.output")) return typesSetBy("stream.map.output");
    if (reducer.kind === "program" || isSet("stream.reduce.output")) return typesSetBy("stream.reduce.output");
    return declaredOutputTypes(context);
  };
  const defaultTypes = findDefaultTypes();
  return {
    key: declaredClass(context, "mapreduce.map.output.key.class") ?? defaultTypes.key,
    value: declaredClass(context, "mapreduce.map.output.value.class") ?? defaultTypes.value,
  };
}
