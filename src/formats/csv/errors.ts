import { HowdahError } from "../../model/errors.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";

/** The error for a file that has two possible readings, or none. `problem` follows the file's name in a sentence. */
export function unclearInputError({ path }: InputFile, problem: string, remedy: string): HowdahError {
  return new HowdahError("INPUT_UNCLEAR", `The input ${path} ${problem}.`, { remedy });
}
