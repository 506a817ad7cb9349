const STYLES = { red: 31, green: 32, yellow: 33, dim: 2 };

/** Users' text stays text: it can neither move the cursor, nor forge a line, nor turn one around. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (control) => {
    const hex = control.charCodeAt(0).toString(16).padStart(2, "0");
    return hex.length > 2 ? `\\u${hex}` : `\\x${hex}`;
  });
}

/** Howdah's stderr. On a terminal, one line at the bottom can be redrawn. */
export class Terminal {
  readonly isLive: boolean;
  #liveLineShown = false;
  #midLine = false;

  constructor({ isPlain = false } = {}) {
    this.isLive = !isPlain && process.stderr.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
    process.stderr.on("error", () => {}); // A reader that has left must not end the job.
  }

  paint(style: keyof typeof STYLES, text: string): string {
    return this.isLive ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
  }

  /** Whole lines. */
  print(text: string): void {
    this.clearLiveLine();
    process.stderr.write(this.#midLine ? `\n${text}` : text);
    this.#midLine = false;
  }

  warn = (text: string): void => this.print(`${this.paint("yellow", "Warning:")} ${oneLine(text)}\n`);

  /** A program's own stderr, as it is. */
  passOn(bytes: Uint8Array): void {
    this.yieldLine(bytes);
    process.stderr.write(bytes);
  }

  /** Before these bytes reach the terminal by any way. */
  yieldLine(bytes: Uint8Array): void {
    this.clearLiveLine();
    this.#midLine = bytes.at(-1) !== 10;
  }

  drawLiveLine(text: string): void {
    if (this.#midLine) return;
    // With wrapping off, the terminal cuts the line itself, however wide its characters are.
    process.stderr.write(`\r\x1b[2K\x1b[?7l${text}\x1b[?7h`);
    this.#liveLineShown = true;
  }

  clearLiveLine(): void {
    if (this.#liveLineShown) process.stderr.write("\r\x1b[2K");
    this.#liveLineShown = false;
  }
}
