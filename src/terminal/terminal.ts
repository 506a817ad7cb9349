const ANSI_STYLES = { red: 31, green: 32, yellow: 33, dim: 2 };
const CLEAR_LINE = "\r\x1b[2K";
const WRAP_OFF = "\x1b[?7l";
const WRAP_ON = "\x1b[?7h";

/** Escapes control characters, so that a user's text cannot move the cursor, forge a line or reverse its direction. */
export function escapeControls(text: string): string {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (control) => {
    const hex = control.charCodeAt(0).toString(16).padStart(2, "0");
    return hex.length > 2 ? `\\u${hex}` : `\\x${hex}`;
  });
}

export const endsMidLine = (bytes: Uint8Array): boolean => bytes.at(-1) !== 0x0a;

/** The command's stderr. On an interactive terminal, a status line at the bottom can be redrawn. */
export class Terminal {
  readonly isInteractive: boolean;
  #isStatusLineShown = false;
  #isMidLine = false;

  constructor({ isPlain = false } = {}) {
    this.isInteractive = !isPlain && process.stderr.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
    process.stderr.on("error", () => {}); // A closed pipe must not end the job.
  }

  colorize(style: keyof typeof ANSI_STYLES, text: string): string {
    return this.isInteractive ? `\x1b[${ANSI_STYLES[style]}m${text}\x1b[0m` : text;
  }

  /** Prints whole lines, starting on a new line if a program's output has left one unfinished. */
  print(text: string): void {
    this.clearStatusLine();
    process.stderr.write(this.#isMidLine ? `\n${text}` : text);
    this.#isMidLine = false;
  }

  warn = (text: string): void => this.print(`${this.colorize("yellow", "Warning:")} ${escapeControls(text)}\n`);

  /** Writes a program's own stderr unchanged. */
  forwardStderr(bytes: Uint8Array): void {
    this.prepareForRawOutput(bytes);
    process.stderr.write(bytes);
  }

  /** Call this before a program's bytes are written to the terminal, through stdout or stderr. */
  prepareForRawOutput(bytes: Uint8Array): void {
    this.clearStatusLine();
    this.#isMidLine = endsMidLine(bytes);
  }

  drawStatusLine(text: string): void {
    if (this.#isMidLine) return;
    // With wrapping off, the terminal cuts the line itself, however wide its characters are.
    process.stderr.write(`${CLEAR_LINE}${WRAP_OFF}${text}${WRAP_ON}`);
    this.#isStatusLineShown = true;
  }

  clearStatusLine(): void {
    if (this.#isStatusLineShown) process.stderr.write(CLEAR_LINE);
    this.#isStatusLineShown = false;
  }
}
