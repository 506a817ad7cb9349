import { constants } from "node:os";

export interface ProcessExit {
  code: number | null;
  signal: string | null;
  /** Set if the program was killed because its task passed its memory limit. */
  peakBytes?: number;
}

const SIGNAL_DESCRIPTIONS: Record<string, string> = {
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

const EXIT_CODE_DESCRIPTIONS: Record<number, string> = {
  126: "a shell's code for a command that is not executable",
  127: "a shell's code for a command that was not found",
};

const withDescription = (text: string, description: string | undefined) =>
  description ? `${text} (${description})` : text;

/** Describes an exit in words that complete a sentence such as "The mapper …". */
export function describeExit({ code, signal }: ProcessExit): string {
  if (code === null) return withDescription(`was killed by ${signal}`, SIGNAL_DESCRIPTIONS[String(signal)]);
  const childSignal = Object.entries(constants.signals).find(([, number]) => number === code - 128)?.[0];
  const description = childSignal
    ? `a shell's code for a command killed by ${childSignal}`
    : EXIT_CODE_DESCRIPTIONS[code];
  return withDescription(`exited with code ${code}`, description);
}
