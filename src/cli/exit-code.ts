import { formatCommandError } from "../terminal/failures.ts";
import { Terminal } from "../terminal/terminal.ts";

/** Runs a command and prints any error that it throws. Sets the process's exit code, and returns it. */
export async function runAndSetExitCode(command: (terminal: Terminal) => Promise<number>): Promise<number> {
  const terminal = new Terminal();
  const code = await command(terminal).catch((error: unknown) => {
    terminal.print(formatCommandError(error, terminal));
    return 1;
  });
  process.exitCode = code;
  return code;
}
