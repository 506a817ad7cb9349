// The failures of Java tasks, each with its remedy.

import { findJavaRemedy } from "../../../jvm/remedies.ts";
import { describeExit, type ProcessExit } from "../../../model/attempts/process-exit.ts";
import { HowdahError } from "../../../model/errors.ts";
import { outOfMemoryError } from "../../programs/program-errors.ts";
import type { StderrLog } from "../../programs/stderr-log.ts";

const MAX_MESSAGE_CHARACTERS = 500;
const MAX_STACK_CHARACTERS = 16_000;

const INSTALL_JAVA = "Install Java on the worker, and put `java` on its PATH or set its JAVA_HOME.";

export function javaMissingError(): HowdahError {
  return new HowdahError("PROGRAM_MISSING", "The job needs Java, and `java` was not found where its task ran.", {
    remedy: INSTALL_JAVA,
    isWorkersFault: true,
  });
}

export function javaStartError(file: string, reason: string): HowdahError {
  return new HowdahError("PROGRAM_MISSING", `${file} could not be started (${reason}).`, { remedy: INSTALL_JAVA });
}

export function jvmExitError(exit: ProcessExit, memoryLimitBytes: number | null, log: StderrLog): HowdahError {
  if (exit.peakBytes !== undefined && memoryLimitBytes !== null)
    return outOfMemoryError("The task's JVM", exit.peakBytes, memoryLimitBytes, log);
  return new HowdahError("PROGRAM_FAILED", `The task's JVM ${describeExit(exit)} before the task had ended.`, {
    remedy:
      findJavaRemedy(log.tail, "task") ??
      "Check the JVM's options, and that the job's code does not call System.exit. The task's log may say more.",
    stderr: log.tail,
    exitCode: exit.code ?? undefined,
  });
}

/** The message names the root cause, because Hadoop wraps many exceptions in ones that say nothing. */
export function taskExceptionError(stackTrace: string, stderr: string): HowdahError {
  const rootCause = [...stackTrace.matchAll(/^Caused by: (.*)$/gm)].at(-1)?.[1] ?? stackTrace.split("\n", 1)[0]!;
  const code = rootCause.startsWith("java.lang.OutOfMemoryError") ? "OUT_OF_MEMORY" : "FUNCTION_FAILED";
  return new HowdahError(code, `The task threw ${rootCause.slice(0, MAX_MESSAGE_CHARACTERS)}`, {
    remedy: findJavaRemedy(stackTrace, "task") ?? "Fix the job's code and run it again.",
    stack: stackTrace.slice(0, MAX_STACK_CHARACTERS).trimEnd(),
    stderr,
  });
}
