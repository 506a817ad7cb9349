import {
  describeStreamingCommand,
  parseStreamingArguments,
  toStreamingRunFlags,
} from "../../hadoop/streaming/arguments.ts";
import { buildStreamingSpec } from "../../hadoop/streaming/streaming-job.ts";
import { printHelp, type Command } from "../parser/command.ts";
import { runAttached } from "../run-attached.ts";

/** This command has Hadoop's syntax. Its table of options is in src/hadoop/streaming, for `mapred streaming` too. */
export const streaming: Command = {
  get help() {
    return describeStreamingCommand();
  },

  async run({ name, words, terminal }) {
    const warnings: string[] = [];
    const warn = (text: string) => {
      warnings.push(text);
    };
    const args = parseStreamingArguments(words, warn);
    if (args.has("help") || args.has("info")) return printHelp(name, this.help);
    const spec = await buildStreamingSpec(args, process.cwd(), warn);
    return runAttached(spec, toStreamingRunFlags(args), terminal, warnings);
  },
};
