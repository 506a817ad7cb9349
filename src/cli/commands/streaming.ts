import { StreamingArguments } from "../../hadoop/streaming/arguments.ts";
import { buildStreamingSpec } from "../../hadoop/streaming/streaming-job.ts";
import { runAttached, type RunJobFlags } from "../attach.ts";
import { STREAMING_HELP } from "../help.ts";
import type { Terminal } from "../output/terminal.ts";

export async function runStreamingCommand(argv: string[], terminal: Terminal): Promise<number> {
  const warnings: string[] = [];
  const warn = (text: string) => void warnings.push(text);
  const args = new StreamingArguments(argv, warn);
  if (args.has("help") || args.has("info")) {
    process.stdout.write(STREAMING_HELP);
    return 0;
  }
  return runAttached(
    await buildStreamingSpec(args, process.cwd(), warn),
    toStreamingRunFlags(args),
    terminal,
    warnings,
  );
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
