/** A record that could not be read, or that `map` rejected. The error's message is the reason. */
export class BadRecord extends Error {
  /** The record as it appears in its file, if that is known. */
  readonly text: string | undefined;
  readonly remedy: string | undefined;

  constructor(reason: string, text?: string, remedy?: string) {
    super(reason);
    this.text = text;
    this.remedy = remedy;
  }
}
