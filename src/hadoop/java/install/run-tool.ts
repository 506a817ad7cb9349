import { spawnSync } from "node:child_process";
import { findJavaTool } from "../../../jvm/java-tools.ts";
import { howdahError } from "../../../model/errors.ts";

const MAX_SHOWN_OUTPUT_CHARACTERS = 3000;

export function requireJdkTool(name: "java" | "javac" | "jar"): string {
  const file = findJavaTool(name, process.env);
  if (file) return file;
  throw howdahError(
    "PROGRAM_MISSING",
    `Java jobs need \`${name}\`, which is not in JAVA_HOME or on PATH.`,
    "Install a JDK of Java 8 or later, such as Debian's default-jdk-headless, or point JAVA_HOME at one.",
  );
}

/** Runs a build tool to its end, and returns its stdout and stderr. `remedy` is for the error if the tool fails. */
export function runTool(
  file: string,
  args: string[],
  { folder, remedy }: { folder: string; remedy: string },
): string {
  const { error, status, stdout, stderr } = spawnSync(file, args, {
    cwd: folder,
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (error) throw howdahError("PROGRAM_MISSING", `${file} could not be started (${error.message}).`, remedy);
  const output = stdout + stderr;
  if (status === 0) return output;
  throw howdahError(
    "PROGRAM_FAILED",
    `${file} failed:\n${output.slice(0, MAX_SHOWN_OUTPUT_CHARACTERS).trim()}`,
    remedy,
  );
}
