// The options that a task's JVM gets before the job's own, which can therefore override them.

import { existsSync, readFileSync } from "node:fs";
import { JIT_OPTIONS } from "../../../jvm/jit-options.ts";

const HUGE_PAGE_MODE_FILE = "/sys/kernel/mm/transparent_hugepage/enabled";
const COLLECTOR_PATTERN = /-XX:\+Use\w+GC\b/;

/** In this mode, Linux gives huge pages only to a process that asks. They make a sort buffer faster to fill and read. */
const mustAskForHugePages =
  existsSync(HUGE_PAGE_MODE_FILE) && readFileSync(HUGE_PAGE_MODE_FILE, "utf8").includes("[madvise]");

export function defaultJvmOptions(jobOptions: string[], variables: Record<string, string | undefined>): string[] {
  const {
    JAVA_TOOL_OPTIONS: toolOptions,
    JDK_JAVA_OPTIONS: launcherOptions,
    _JAVA_OPTIONS: lastOptions,
  } = variables;
  // A JVM refuses to start if it is given two collectors.
  const namesCollector = COLLECTOR_PATTERN.test(
    [...jobOptions, toolOptions, launcherOptions, lastOptions].join(" "),
  );
  return [
    ...JIT_OPTIONS,
    // The JVM would otherwise leave a file in /tmp when it is killed.
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    // A task uses one core, so a parallel collector gains nothing.
    ...(namesCollector ? [] : ["-XX:+UseSerialGC"]),
    ...(mustAskForHugePages && !namesCollector ? ["-XX:+UseTransparentHugePages"] : []),
  ];
}
