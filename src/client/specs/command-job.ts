import { resolve } from "node:path";
import { badOptionError, HowdahError } from "../../model/errors.ts";
import { countArrayTasks } from "../../model/array-indexes.ts";
import { MAX_MAPS } from "../../model/limits.ts";
import type { CommandSpec, IndexRange } from "../../model/spec.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";
import { listFileItems, readLineItems } from "./array-items.ts";
import { resolveDestination } from "../locations.ts";
import { resolveShippedFiles, toShippedFileLists } from "../shipped-files.ts";
import { resolveCommonOptions, type CommonJobOptions } from "./common-options.ts";

export interface CommandJobOptions extends CommonJobOptions {
  /** The program and its arguments. No shell is involved. A task's item takes the place of `{}`, or else comes last. */
  command: string[];
  /** The indexes of an array, such as `1-100`, `0-90:10` or `1,4,7-9`. */
  array?: string;
  /** Runs one task for each of these items. */
  items?: string[];
  /** Runs one task for each line of this file. */
  eachLine?: string;
  /** Runs one task for each file that these paths and globs name. */
  eachFile?: string[];
  /** What tasks write to `$HOWDAH_OUTPUT_DIR` is committed to this folder. */
  output?: string;
  overwrite?: boolean;
  /** The most tasks that run at a time. */
  parallel?: number;
  /** The longest that one attempt may run. */
  timeLimitMs?: number;
  name?: string;
  /** Paths, globs or URLs, each with an optional `#NAME`, `#sha256=HEX` or `#visibility=job`, joined by `&`. */
  files?: string[];
  archives?: string[];
  /** Runs each task in an empty scratch folder. A job that ships files always does. */
  sandbox?: boolean;
  /** How many times a task that fails is run again. The default is 0. */
  retries?: number;
  /** How long a task that is being killed has between SIGTERM and SIGKILL. */
  graceMs?: number;
  /** The folder in which the command runs and relative paths start. The default is this process's working folder. */
  directory?: string;
  /** The command's environment. The default is this process's. Howdah's own variables are left out. */
  environment?: Record<string, string | undefined>;
  onWarning?: (text: string) => void;
}

const RESERVED_VARIABLE_PATTERN = /^HOWDAH_(TRACKER|TOKEN|TASK_INDEX|TASK_ITEM|OUTPUT_DIR|JOB_ID|PROCESS_TAG)$/;

/** Describes a command, as `howdah exec` does. */
export async function commandJob(options: CommandJobOptions): Promise<CommandSpec> {
  const { array, sandbox = false, environment = process.env, onWarning = () => {} } = options;
  const [program, ...args] = options.command;
  if (!program)
    throw badOptionError("There is no command to run.", "Put it after --, as in: howdah exec -- echo hello");
  const directory = resolve(options.directory ?? ".");
  const shipped = await resolveShippedFiles(toShippedFileLists(options), directory, onWarning);
  const variables = Object.entries(environment).filter(
    ([name, value]) => value !== undefined && !RESERVED_VARIABLE_PATTERN.test(name),
  );
  const isSandboxed = sandbox || shipped.length > 0;
  const output = resolveDestination(options, directory);
  const { items, stores } = await resolveItems(options, directory, !isSandboxed, output?.path);
  const takesItem = items !== null && !options.command.some((word) => word.includes("{}"));
  return {
    kind: "command",
    name: options.name ?? program,
    ...resolveCommonOptions(options),
    command: [program, ...args, ...(takesItem ? ["{}"] : [])],
    indexes: resolveIndexes(array, items),
    items,
    sandbox: isSandboxed,
    maxRunning: options.parallel ?? null,
    timeLimitMs: options.timeLimitMs ?? null,
    output,
    retries: options.retries ?? 0,
    graceMs: options.graceMs ?? null,
    submitDirectory: directory,
    files: shipped,
    landmarks: [],
    ...(stores && { stores }),
    environment: Object.fromEntries(variables) as Record<string, string>,
    taskVariables: {
      HOWDAH_TASK_INDEX: "index",
      HOWDAH_TASK_ITEM: "item",
      HOWDAH_OUTPUT_DIR: "outputDirectory",
      HOWDAH_JOB_ID: "jobId",
    },
    silenceTimeoutMs: null,
    showStderr: true,
  };
}

async function resolveItems(
  { items, eachLine, eachFile, onWarning }: CommandJobOptions,
  directory: string,
  runsInPlace: boolean,
  output: string | undefined,
): Promise<Pick<CommandSpec, "items" | "stores">> {
  if ([items, eachLine, eachFile].filter((given) => given !== undefined).length > 1)
    throw badOptionError("The array has several lists of items.", "Give only one of --each-line and --each-file.");
  let found: Pick<CommandSpec, "items" | "stores"> = { items: items ?? null };
  if (eachFile) found = await listFileItems(eachFile, directory, runsInPlace, { output, onWarning });
  else if (eachLine !== undefined) found = { items: readLineItems(eachLine, directory) };
  if (found.items?.length === 0)
    throw new HowdahError("INPUT_MISSING", "There is no line or file to run the command for.", {
      remedy: "Check the list.",
    });
  return found;
}

/** If the job has items, `array` selects some of them by their numbers, which start at 1. */
function resolveIndexes(array: string | undefined, items: string[] | null): IndexRange[] | null {
  if (!items) return array === undefined ? null : parseIndexes(array);
  const text = array ?? `1-${items.length}`;
  const ranges = parseIndexes(text);
  if (ranges[0]!.first >= 1 && ranges.at(-1)!.last <= items.length) return ranges;
  throw badOptionError(
    `The array ${quoteExcerpt(text)} does not fit the items.`,
    `They are numbered from 1 to ${formatCount(items.length)}.`,
  );
}

function parseIndexes(text: string): IndexRange[] {
  const invalidArrayError = (problem: string) =>
    badOptionError(
      `The array ${quoteExcerpt(text)} ${problem}.`,
      "Write it in rising order, as in 1-100, 0-90:10 or 1,4,7-9.",
    );
  let highest = -1;
  const ranges = text.split(",").map((item) => {
    const [, first, last = first, step = "1"] =
      /^\s*(\d{1,15})(?:-(\d{1,15})(?::0*([1-9]\d{0,14}))?)?\s*$/.exec(item) ?? [];
    if (first === undefined) throw invalidArrayError("is not a list of indexes");
    const range = { first: Number(first), last: Number(last), step: Number(step) };
    if (range.last < range.first || range.first <= highest)
      throw invalidArrayError("runs backwards or overlaps itself");
    highest = range.last;
    return range;
  });
  if (countArrayTasks(ranges) <= MAX_MAPS) return ranges;
  throw new HowdahError(
    "TOO_MANY_TASKS",
    `The array has more than the limit of ${formatCount(MAX_MAPS)} indexes.`,
    {
      remedy: "Have each task do several, or run several jobs.",
    },
  );
}
