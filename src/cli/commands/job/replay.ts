import { attemptOperand } from "../../options/common-options.ts";
import { port } from "../../options/value-parsers.ts";
import { defineCommand } from "../../parser/command.ts";
import { replayAttempt } from "../../../local/replay.ts";
import { withTerminalAttached } from "../../../terminal/attach.ts";
import { formatFailure, withoutShownStderr } from "../../../terminal/failures.ts";
import { LOCAL_OPTION, selectBackend } from "./shared.ts";

export const replay = defineCommand({
  summary: "Runs one attempt of a map or a command again on this machine, as it ran before.",
  description: "The job's output is not touched.",
  details: "See [Replay one attempt](../guides/rerun-and-replay.md#replay-one-attempt).",
  usage: "ATTEMPT [OPTIONS] [-- DEBUGGER…]",
  operands: {
    attempt: attemptOperand("A job's failure names the attempt to replay."),
    debuggerWords: {
      value: "DEBUGGER",
      description: "A command under which to run the task's program, such as `gdb --args`.",
      repeatable: true,
    },
  },
  options: {
    debug: {
      description: "Opens a shell in the task's folder with the task's environment, unless a debugger is given.",
      details: "The task's stdin is in the file `$HOWDAH_INPUT`.",
    },
    inspect: {
      value: "PORT",
      impliedValue: "9229",
      description: "Makes a TypeScript map wait for a debugger on loopback, at port 9229 if no port is given.",
      conflicts: ["debug"],
      parse: port,
    },
    local: LOCAL_OPTION,
  },

  async run(values, { terminal }) {
    const options = {
      debugger: values.debuggerWords ?? (values.debug ? [] : undefined),
      inspectPort: values.inspect,
    };
    const backend = await selectBackend(values, terminal);
    const { result, signalExitCode } = await withTerminalAttached(
      terminal,
      { warnings: [], isRemote: false },
      (watcher, interrupted) => replayAttempt(values.attempt, backend, { ...options, watcher, interrupted }),
    );
    if (result === null) return 0;
    if (result?.kind === "failed") {
      terminal.print(formatFailure(withoutShownStderr(result.failure), terminal));
      return result.failure.exitCode || 1;
    }
    if (result?.kind === "succeeded") terminal.print("This time it succeeded.\n");
    return signalExitCode ?? 0;
  },
});
