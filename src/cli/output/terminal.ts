const ANSI_STYLES = { red: 31, green: 32, yellow: 33, dim: 2 };

/** Users' text stays text: it can neither move the cursor, nor forge a line, nor turn one around. */
export function escapeControls(text: string): string {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (control) => {
    const hex = control.charCodeAt(0).toString(16).padStart(2, "0");
    return hex.length > 2 ? `\\u${hex}` : `\\x${hex}`;
  });
}

/** Howdah's stderr. On a terminal, one line at the bottom can be redrawn. */
export class Terminal {
  readonly isInteractive: boolean;
  #isStatusLineShown = false;
  #isMidLine = false;

  constructor({ isPlain = false } = {}) {
    this.isInteractive = !isPlain && process.stderr.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
    process.stderr.on("error", () => {}); // A reader that has left must not end the job.
  }

  colorize(style: keyof typeof ANSI_STYLES, text: string): string {
    return this.isInteractive ? `\x1b[${ANSI_STYLES[style]}m${text}\x1b[0m` : text;
  }

  /** Whole lines. */
  print(text: string): void {
    this.clearStatusLine();
    process.stderr.write(this.#isMidLine ? `\n${text}` : text);
    this.#isMidLine = false;
  }

  warn = (text: string): void => this.print(`${this.colorize("yellow", "Warning:")} ${escapeControls(text)}\n`);

  /** A program's own stderr, as it is. */
  forwardStderr(bytes: Uint8Array): void {
    this.prepareForRawOutput(bytes);
    process.stderr.write(bytes);
  }

  /** Before these bytes reach the terminal by any way. */
  prepareForRawOutput(bytes: Uint8Array): void {
    this.clearStatusLine();
    this.#isMidLine = bytes.at(-1) !== 10;
  }

  drawStatusLine(text: string): void {
    if (this.#isMidLine) return;
    // With wrapping off, the terminal cuts the line itself, however wide its characters are.
    process.stderr.write(`\r\x1b[2K\x1b[?7l${text}\x1b[?7h`);
    this.#isStatusLineShown = true;
  }

  clearStatusLine(): void {
    if (this.#isStatusLineShown) process.stderr.write("\r\x1b[2K");
    this.#isStatusLineShown = false;
  }
}
