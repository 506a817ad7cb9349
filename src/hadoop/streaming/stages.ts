// Translates -mapper, -combiner and -reducer, which are a job's stages.

import { resolve } from "node:path";
import { badOptionError, unsupportedError } from "../../model/errors.ts";
import type { RecordFraming } from "../../model/record-formats.ts";
import type {
  CommandArgv,
  LineKeyRule,
  LineLayout,
  MapReduceSpec,
  ProgramStage,
  ShippedFile,
} from "../../model/spec.ts";
import { resolveHadoopClass, looksLikeJavaClass } from "./java-classes.ts";
import { splitStreamingCommand } from "./split-command.ts";
import { translateStageEnvironment } from "./environment.ts";
import { COMBINER_CLASSES, MAPPER_CLASSES, REDUCER_CLASSES, type StageFactory } from "./library-stages.ts";
import type { TranslationContext } from "./translation-context.ts";

type TaskType = "map" | "reduce";
type ProgramIo = Pick<ProgramStage, "stdin" | "stdout" | "stdinFraming" | "stdoutFraming">;
export type StreamingStages = Pick<MapReduceSpec, "mapper" | "combiner" | "reducer">;

const IDENTITY = { kind: "identity" } as const;
const AGGREGATE = { kind: "aggregate" } as const;

/** The values of -io, and of the properties that it sets. */
const IO_MODES: Record<string, { isKeyOnly?: boolean; framing?: RecordFraming }> = {
  text: {},
  keyonlytext: { isKeyOnly: true },
  typedbytes: { framing: "typed" },
  rawbytes: { framing: "raw" },
};

export function translateStages(
  context: TranslationContext,
  job: { files: ShippedFile[]; isText: boolean; reduces: number },
): StreamingStages {
  const { args, properties } = context;
  const resolver = properties.getString("stream.io.identifier.resolver.class");
  if (resolver) resolveHadoopClass(resolver, "identifier resolver", { IdentifierResolver: true });

  function translateStage<T>(
    role: keyof StreamingStages,
    classes: Record<string, StageFactory<T>>,
    io: ProgramIo,
  ): T | ProgramStage | undefined {
    const text = args.first(role) ?? properties.getString(`mapred.${role}.class`);
    if (text === undefined) return undefined;
    if (looksLikeJavaClass(text) && !job.files.some((file) => file.name === text))
      return resolveHadoopClass(text, role, classes)(context, job.isText);
    return {
      kind: "program",
      command: resolveStageCommand(text, role, job.files, context.directory),
      environment: translateStageEnvironment(context, role === "reducer" ? "reduce" : "map"),
      mustExitZero: properties.getBoolean("stream.non.zero.exit.is.failure", true),
      mayStopAfterRecords: properties.getInteger("stream.minRecWrittenToEnableSkip_", 0, Infinity) ?? null,
      ...io,
    };
  }

  const mapIo = translateProgramIo(context, "map", properties.getBoolean("stream.map.input.ignoreKey", job.isText));
  const reduceIo = translateProgramIo(context, "reduce", false);
  const mapper = translateStage("mapper", MAPPER_CLASSES, mapIo) ?? IDENTITY;
  if (job.reduces === 0) return { mapper, combiner: null, reducer: IDENTITY };

  const reducer =
    args.first("reducer")?.toLowerCase() === "aggregate"
      ? AGGREGATE
      : (translateStage("reducer", REDUCER_CLASSES, reduceIo) ?? IDENTITY);
  if (reducer.kind === "aggregate") return { mapper, combiner: AGGREGATE, reducer };
  const combinerIo = { ...reduceIo, stdout: combinerKeyRule(context, mapIo.stdout, reduceIo.stdout) };
  return { mapper, combiner: translateStage("combiner", COMBINER_CLASSES, combinerIo) ?? null, reducer };
}

function resolveStageCommand(text: string, role: string, files: ShippedFile[], directory: string): CommandArgv {
  const [program, ...args] = splitStreamingCommand(text);
  if (program === undefined)
    throw badOptionError(`The -${role} command is empty.`, "Check for a variable that is not set.");
  // A shipped program may be named by the path that it was shipped from.
  const isShippedName = files.some((file) => resolve("/", program) === `/${file.name}` && !program.startsWith("/"));
  const shipped = files.find(
    (file) => !file.archive && program.includes("/") && file.source === resolve(directory, program),
  );
  return [shipped && !isShippedName ? shipped.name : program, ...args];
}

export function resolveIoMode(
  { args, properties }: TranslationContext,
  property: string,
): (typeof IO_MODES)[string] {
  const mode = (args.first("io") ?? properties.getString(property) ?? "text").trim().toLowerCase();
  if (Object.hasOwn(IO_MODES, mode)) return IO_MODES[mode]!;
  throw unsupportedError(
    `the ${mode} mode of -io or ${property}`,
    `Use one of ${Object.keys(IO_MODES).join(", ")}.`,
  );
}

/** As in Hadoop, `hidesKey` applies only to a program that reads lines. */
function translateProgramIo(context: TranslationContext, side: TaskType, hidesKey: boolean): ProgramIo {
  const { properties } = context;
  const input = resolveIoMode(context, `stream.${side}.input`);
  const output = resolveIoMode(context, `stream.${side}.output`);
  const partsOfRecord = hidesKey && !input.framing ? "value" : "both";
  const stdin: LineLayout = {
    parts: input.isKeyOnly ? "key" : partsOfRecord,
    separator: properties.getString(`stream.${side}.input.field.separator`) ?? "\t",
  };
  const separator = properties.getString(`stream.${side}.output.field.separator`) ?? "\t";
  const count = properties.getInteger(`stream.num.${side}.output.key.fields`, 0) || 1;
  return {
    stdin,
    stdout: output.isKeyOnly ? { kind: "line" } : { kind: "fields", separator, count },
    ...(input.framing && { stdinFraming: input.framing }),
    ...(output.framing && { stdoutFraming: output.framing }),
  };
}

/**
 * Hadoop reads a combiner's output as a reducer's. That cuts a key of several fields down to its first, and the merge
 * then scatters equal keys. So unless the job says otherwise, the keys keep the number of fields that they had.
 */
function combinerKeyRule({ properties }: TranslationContext, map: LineKeyRule, reduce: LineKeyRule): LineKeyRule {
  const hasSameSeparator = map.kind === "fields" && reduce.kind === "fields" && map.separator === reduce.separator;
  return hasSameSeparator && !properties.getString("stream.num.reduce.output.key.fields") ? map : reduce;
}
