import { constants } from "node:os";
import type { Exit } from "../protocol/messages.ts";

const SIGNAL_MEANINGS: Record<string, string> = {
  SIGKILL: "it was stopped by force, often because the system ran out of memory",
  SIGSEGV: "a segmentation fault: it crashed",
  SIGBUS: "a bus error: it crashed",
  SIGABRT: "it aborted itself",
  SIGFPE: "an arithmetic error",
  SIGILL: "an illegal instruction: it may be built for another processor",
  SIGTERM: "something asked it to terminate",
  SIGINT: "it was interrupted",
  SIGHUP: "a hang-up",
  SIGPIPE: "it wrote to a closed pipe",
  SIGXCPU: "it passed its CPU time limit",
  SIGXFSZ: "it passed its file size limit",
};

const CODE_MEANINGS: Record<number, string> = {
  126: "a shell's code for a command that is not executable",
  127: "a shell's code for a command that was not found",
};

const withMeaning = (text: string, meaning: string | undefined) => (meaning ? `${text} (${meaning})` : text);

/** Completes "The mapper …". */
export function describeExit({ code, signal }: Exit): string {
  if (code === null) return withMeaning(`was killed by ${signal}`, SIGNAL_MEANINGS[String(signal)]);
  const childSignal = Object.entries(constants.signals).find(([, number]) => number === code - 128)?.[0];
  const meaning = childSignal ? `a shell's code for a command killed by ${childSignal}` : CODE_MEANINGS[code];
  return withMeaning(`exited with code ${code}`, meaning);
}
