import { StreamingArguments } from "../hadoop/streaming/arguments.ts";
import { streamingSpec } from "../hadoop/streaming/streaming-job.ts";
import { runAttached, type RunFlags } from "./attach.ts";
import { STREAMING_HELP } from "./help.ts";
import type { Terminal } from "./terminal.ts";

export async function streaming(words: string[], terminal: Terminal): Promise<number> {
  const warnings: string[] = [];
  const warn = (text: string) => void warnings.push(text);
  const args = new StreamingArguments(words, warn);
  if (args.has("help") || args.has("info")) {
    process.stdout.write(STREAMING_HELP);
    return 0;
  }
  return runAttached(await streamingSpec(args, process.cwd(), warn), flagsIn(args), terminal, warnings);
}

export function flagsIn(args: StreamingArguments): RunFlags {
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
