// -mapper, -combiner and -reducer.

import { resolve } from "node:path";
import { badOption, unsupported } from "../../model/errors.ts";
import type { Framing } from "../../model/record-formats.ts";
import type { Command, KeyRule, LineLayout, MapReduceSpec, ProgramStage, ShippedFile } from "../../model/spec.ts";
import { chooseClass, looksLikeClass } from "./classes.ts";
import { splitCommand } from "./command-words.ts";
import { stageEnvironment } from "./environment.ts";
import { COMBINERS, MAPPERS, REDUCERS, type StageMaker } from "./library-stages.ts";
import type { Translation } from "./translation.ts";

type Side = "map" | "reduce";
type ProgramIo = Pick<ProgramStage, "stdin" | "stdout" | "stdinFraming" | "stdoutFraming">;
export type Stages = Pick<MapReduceSpec, "mapper" | "combiner" | "reducer">;

const IDENTITY = { kind: "identity" } as const;
const AGGREGATE = { kind: "aggregate" } as const;

/** What -io and its properties may say. */
const IO_MODES: Record<string, { isKeyOnly?: boolean; framing?: Framing }> = {
  text: {},
  keyonlytext: { isKeyOnly: true },
  typedbytes: { framing: "typed" },
  rawbytes: { framing: "raw" },
};

export function translateStages(
  translation: Translation,
  job: { files: ShippedFile[]; isText: boolean; reduces: number },
): Stages {
  const { args, properties } = translation;
  const resolver = properties.text("stream.io.identifier.resolver.class");
  if (resolver) chooseClass(resolver, "identifier resolver", { IdentifierResolver: true });

  function stage<T>(
    role: keyof Stages,
    classes: Record<string, StageMaker<T>>,
    io: ProgramIo,
  ): T | ProgramStage | undefined {
    const text = args.first(role) ?? properties.text(`mapred.${role}.class`);
    if (text === undefined) return undefined;
    if (looksLikeClass(text) && !job.files.some((file) => file.name === text))
      return chooseClass(text, role, classes)(translation, job.isText);
    return {
      kind: "program",
      command: commandIn(text, role, job.files, translation.directory),
      environment: stageEnvironment(translation, role === "reducer" ? "reduce" : "map"),
      mustExitZero: properties.flag("stream.non.zero.exit.is.failure", true),
      mayStopAfterRecords: properties.integer("stream.minRecWrittenToEnableSkip_", 0, Infinity) ?? null,
      ...io,
    };
  }

  const mapIo = programIo(translation, "map", properties.flag("stream.map.input.ignoreKey", job.isText));
  const reduceIo = programIo(translation, "reduce", false);
  const mapper = stage("mapper", MAPPERS, mapIo) ?? IDENTITY;
  if (job.reduces === 0) return { mapper, combiner: null, reducer: IDENTITY };

  const reducer =
    args.first("reducer")?.toLowerCase() === "aggregate"
      ? AGGREGATE
      : (stage("reducer", REDUCERS, reduceIo) ?? IDENTITY);
  if (reducer.kind === "aggregate") return { mapper, combiner: AGGREGATE, reducer };
  const combinerIo = { ...reduceIo, stdout: combinerRule(translation, mapIo.stdout, reduceIo.stdout) };
  return { mapper, combiner: stage("combiner", COMBINERS, combinerIo) ?? null, reducer };
}

function commandIn(text: string, role: string, files: ShippedFile[], directory: string): Command {
  const [program, ...args] = splitCommand(text);
  if (program === undefined)
    throw badOption(`The -${role} command is empty.`, "Check for a variable that is not set.");
  // A shipped program may be named by the path that it was shipped from.
  const isShippedName = files.some((file) => resolve("/", program) === `/${file.name}` && !program.startsWith("/"));
  const shipped = files.find(
    (file) => !file.archive && program.includes("/") && file.source === resolve(directory, program),
  );
  return [shipped && !isShippedName ? shipped.name : program, ...args];
}

export function modeOf({ args, properties }: Translation, property: string): (typeof IO_MODES)[string] {
  const mode = (args.first("io") ?? properties.text(property) ?? "text").trim().toLowerCase();
  if (Object.hasOwn(IO_MODES, mode)) return IO_MODES[mode]!;
  throw unsupported(`the ${mode} mode of -io or ${property}`, `Use one of ${Object.keys(IO_MODES).join(", ")}.`);
}

/** As in Hadoop, only lines can be without their keys. */
function programIo(translation: Translation, side: Side, hidesKey: boolean): ProgramIo {
  const { properties } = translation;
  const [input, output] = [
    modeOf(translation, `stream.${side}.input`),
    modeOf(translation, `stream.${side}.output`),
  ];
  const stdin: LineLayout = {
    parts: input.isKeyOnly ? "key" : hidesKey && !input.framing ? "value" : "both",
    separator: properties.text(`stream.${side}.input.field.separator`) ?? "\t",
  };
  const separator = properties.text(`stream.${side}.output.field.separator`) ?? "\t";
  const count = properties.integer(`stream.num.${side}.output.key.fields`, 0) || 1;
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
function combinerRule({ properties }: Translation, map: KeyRule, reduce: KeyRule): KeyRule {
  const isAlike = map.kind === "fields" && reduce.kind === "fields" && map.separator === reduce.separator;
  return isAlike && !properties.text("stream.num.reduce.output.key.fields") ? map : reduce;
}
