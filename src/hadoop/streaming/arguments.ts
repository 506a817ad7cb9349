// Hadoop Streaming's command line: its table of options, and its help. Unlike Hadoop, Howdah accepts the generic
// options in any position.

import { CODEC_SUFFIXES } from "../../model/codecs.ts";
import { badOptionError } from "../../model/errors.ts";
import type { CommandHelp, OptionHelp } from "../../terminal/help.ts";
import { RUN_OPTIONS, type RunJobFlags } from "../../terminal/run-options.ts";
import { quoteExcerpt, findClosestMatch } from "../../util/text.ts";
import { GENERIC_OPTIONS } from "../options/generic-options.ts";
import { readHadoopOptions, type HadoopOptions, type HadoopOptionSpec } from "../options/parser.ts";

interface StreamingOptionSpec extends HadoopOptionSpec, OptionHelp {
  /** Every occurrence counts. Otherwise only the first does. */
  repeatable?: true;
}

const FILES = "Shipped files";
const PROPERTIES = "Properties and variables";
const LEGACY = "Older and ignored options";

const SUFFIX_LIST = CODEC_SUFFIXES.map((suffix) => `\`${suffix}\``).join(", ");

const HADOOP_OPTIONS = {
  input: {
    value: "PATH",
    arity: "oneOrMore",
    repeatable: true,
    description: `Reads these files, folders or globs, and decompresses by suffix: ${SUFFIX_LIST}.`,
    details:
      "A glob may have `*`, `?`, `[a-c]` and `{a,b}`. Comma lists and `file:` URLs work too. Names that start with `_` or `.` are skipped. See [Input files](../guides/input-files.md).",
  },
  output: { value: "DIR", description: "Writes the result to this folder, which must not exist yet." },
  mapper: {
    value: "COMMAND",
    description: "Runs this program, without a shell. It reads lines, and prints `key<TAB>value` lines.",
    details:
      "A mapper, combiner or reducer may also be the full name of a [library class](hadoop-compatibility.md#classes).",
  },
  combiner: { value: "COMMAND", description: "Reduces each map's output with this program before the shuffle." },
  reducer: {
    value: "COMMAND",
    description: "Runs this program on the lines, sorted by key. It may also be `aggregate` or `NONE`.",
  },
  numReduceTasks: {
    value: "N",
    description: "Sets the number of reduce tasks, and so of part files.",
    default: "1",
    details: "With 0, each map writes a part file and nothing is sorted.",
  },
  partitioner: {
    value: "CLASS",
    description: "Chooses a built-in partitioner, such as `KeyFieldBasedPartitioner`.",
    details: "See [the classes](hadoop-compatibility.md#classes).",
  },
  inputformat: {
    value: "CLASS",
    description:
      "Chooses a built-in input format, such as `KeyValueTextInputFormat`, `NLineInputFormat` or `SequenceFileInputFormat`.",
    default: "`TextInputFormat`",
    details: "See [SequenceFiles and codecs](sequence-files-and-codecs.md).",
  },
  outputformat: {
    value: "CLASS",
    description: "Chooses a built-in output format, such as `SequenceFileOutputFormat`.",
    default: "`TextOutputFormat`",
  },
  inputreader: {
    value: "SPEC",
    description: "Reads records between two marks, as in `StreamXmlRecordReader,begin=TEXT,end=TEXT`.",
  },
  io: {
    value: "MODE",
    description:
      "Sets how records pass to and from the programs: `text`, `keyonlytext`, `typedbytes` or `rawbytes`.",
    default: "`text`",
  },
  lazyOutput: { description: "Leaves out empty part files." },
  cmdenv: {
    value: "NAME=VALUE",
    repeatable: true,
    description: "Sets an environment variable for the programs.",
    section: PROPERTIES,
  },
  file: {
    value: "PATH",
    arity: "oneOrMore",
    repeatable: true,
    description: "Ships these files, as `-files` does.",
    section: FILES,
  },
  files: {
    value: "A,B#NAME",
    repeatable: true,
    description: "Ships files, folders or URLs to each task's folder. `#NAME` sets an item's name in that folder.",
    details: "See [the dependency cache](../guides/dependency-cache.md).",
    section: FILES,
  },
  archives: {
    value: "A,B#NAME",
    repeatable: true,
    description: "Ships and unpacks `.zip`, `.jar`, `.tar`, `.tar.gz`, `.tgz` or `.tar.zst` files.",
    section: FILES,
  },
  cacheFile: {
    value: "URL#NAME",
    repeatable: true,
    description: "Ships a file as `-files` does, but workers read a `file:` URL in place.",
    section: FILES,
  },
  cacheArchive: {
    value: "URL#NAME",
    repeatable: true,
    description: "Ships an archive as `-archives` does, but workers read a `file:` URL in place.",
    section: FILES,
  },
  D: { ...GENERIC_OPTIONS.D, repeatable: true, section: PROPERTIES },
  jobconf: { value: "NAME=VALUE", repeatable: true, description: "Does the same as `-D`.", section: LEGACY },
  conf: { ...GENERIC_OPTIONS.conf, repeatable: true, section: PROPERTIES },
  additionalconfspec: {
    value: "FILE",
    repeatable: true,
    description: "Does the same as `-conf`.",
    section: LEGACY,
  },
  fs: { ...GENERIC_OPTIONS.fs, section: PROPERTIES },
  dfs: { value: "URL", description: "Does the same as `-fs`.", section: LEGACY },
  jt: { ...GENERIC_OPTIONS.jt, section: LEGACY },
  libjars: { ...GENERIC_OPTIONS.libjars, repeatable: true, section: FILES },
  tokenCacheFile: { ...GENERIC_OPTIONS.tokenCacheFile, section: PROPERTIES },
  mapdebug: { value: "SCRIPT", description: "Has no effect, and prints a warning.", section: LEGACY },
  reducedebug: { value: "SCRIPT", description: "Has no effect, and prints a warning.", section: LEGACY },
  background: { description: "Does the same as `--detach`.", section: LEGACY },
  verbose: { description: "Shows the programs' stderr as they run." },
  debug: { description: "Has no effect.", section: LEGACY },
  help: { aliases: /^h$/, description: "Prints this help." },
  info: { description: "Does the same as `-help`.", section: LEGACY },
} as const satisfies Record<string, StreamingOptionSpec>;

const { dryRun, retryFailed, ...ONE_WORD_RUN_OPTIONS } = RUN_OPTIONS;
/** The options that Hadoop lacks. The help shows them with two dashes. */
const HOWDAH_OPTIONS = { ...ONE_WORD_RUN_OPTIONS, "retry-failed": retryFailed, "dry-run": dryRun };

type StreamingOptionName = keyof typeof HADOOP_OPTIONS | keyof typeof HOWDAH_OPTIONS;
export type StreamingArguments = HadoopOptions<StreamingOptionName>;

const OPTIONS: Record<StreamingOptionName, StreamingOptionSpec> = { ...HADOOP_OPTIONS, ...HOWDAH_OPTIONS };

export const HADOOP_STREAMING_OPTIONS = Object.keys(HADOOP_OPTIONS);

export function parseStreamingArguments(words: string[], warn: (text: string) => void): StreamingArguments {
  const { options, rest } = readHadoopOptions(words, OPTIONS);
  for (const { name, flag, values } of options.occurrences) {
    if (!OPTIONS[name].repeatable && values[0] !== options.first(name))
      warn(`${flag} is given more than once. As in Hadoop, the first counts.`);
  }
  if (rest[0] !== undefined) throw unknownOptionError(rest[0]);
  return options;
}

function unknownOptionError(word: string): Error {
  if (/^[-–—]/.test(word)) {
    const suggestion = findClosestMatch(word.replace(/^[-–—]+|=.*/gs, ""), Object.keys(OPTIONS));
    const hint = word.startsWith("-") ? "" : " Its dash is not a plain hyphen, as happens in text that was pasted.";
    const remedy = suggestion ? `Did you mean -${suggestion}?` : "Run `howdah streaming -help` for the options.";
    return badOptionError(`${word} is not an option.${hint}`, remedy);
  }
  const remedy = word.endsWith(".jar")
    ? "`howdah streaming` takes the place of `hadoop jar` and the jar's path. Leave the jar out."
    : "Put a command of several words in quotes, as in -mapper 'python3 map.py'. A list has commas and no spaces.";
  return badOptionError(`${quoteExcerpt(word)} belongs to no option.`, remedy);
}

export function toStreamingRunFlags(args: StreamingArguments): RunJobFlags {
  return {
    local: args.has("local"),
    detach: args.has("detach") || args.has("background"),
    dryRun: args.has("dry-run"),
    key: args.first("key"),
    retryFailed: args.has("retry-failed"),
    scratch: args.first("scratch"),
    slots: args.first("slots"),
    report: args.first("report"),
  };
}

export function describeStreamingCommand(): CommandHelp {
  const rows = Object.entries(OPTIONS).map(([name, option]) => {
    const flag = Object.hasOwn(HOWDAH_OPTIONS, name) ? `--${name}` : `-${name}`;
    const value = option.value && (option.arity ? `${option.value}…` : option.value);
    return { ...option, label: value ? `${flag} ${value}` : flag };
  });
  return {
    summary: "Runs a Hadoop Streaming job.",
    description: "It takes the place of `hadoop jar hadoop-streaming.jar`. The options may come in any order.",
    details: "See [Streaming jobs](../guides/streaming-jobs.md).",
    usage: "-input PATH… -output DIR -mapper COMMAND [-reducer COMMAND] [OPTIONS]",
    rows: [
      ...rows.filter(({ section }) => section !== LEGACY),
      ...rows.filter(({ section }) => section === LEGACY),
    ],
    example: "howdah streaming -input logs -output counts -mapper 'cut -f1' -reducer 'uniq -c'",
  };
}
