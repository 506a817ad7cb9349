// Compresses with the system's bzip2 program.

import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { Duplex } from "node:stream";
import { HowdahError } from "../../model/errors.ts";

/** The folders that are searched after `PATH`, which cron leaves short or empty. */
const FALLBACK_PATH_FOLDERS = ["/usr/bin", "/bin", "/usr/local/bin"];

const STDERR_TAIL_CHARACTERS = 2000;

export function findBzip2Program(
  folders = [...(process.env.PATH ?? "").split(delimiter), ...FALLBACK_PATH_FOLDERS],
): string {
  for (const path of folders.filter((folder) => folder.startsWith("/")).map((folder) => join(folder, "bzip2"))) {
    try {
      accessSync(path, constants.X_OK);
      return path;
    } catch {
      continue;
    }
  }
  throw new HowdahError("PROGRAM_MISSING", "The job's output is bzip2, and this machine has no bzip2 program.", {
    remedy: "Install it on every machine that runs tasks (apt install bzip2), or choose another codec.",
  });
}

/** Returns a stream that compresses what is written to it. Destroying the stream kills the program. */
export function createBzip2Stream(): Duplex {
  // The environment is empty because bzip2 takes options from the variables BZIP and BZIP2.
  const child = spawn(findBzip2Program(), ["-c"], { env: {} });
  let stderr = "";
  child.stderr.setEncoding("utf8");
  child.stderr.on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_TAIL_CHARACTERS);
  });
  // If the program stops reading, its exit status explains why.
  child.stdin.on("error", () => {});
  const stream = new Duplex({
    write(chunk: Buffer, _encoding, done) {
      child.stdin.write(chunk, () => done());
    },
    final(done) {
      child.stdin.end(() => done());
    },
    read() {
      child.stdout.resume();
    },
    destroy(error, done) {
      child.kill("SIGKILL");
      child.stdout.destroy();
      done(error);
    },
  });
  const fail = (cause: string) =>
    stream.destroy(
      new HowdahError("PROGRAM_FAILED", `The system's bzip2 could not compress the output: ${cause}.`, {
        remedy: "Check that `echo test | bzip2 | bzip2 -d` works on that machine, or choose another codec.",
        stderr,
      }),
    );
  child.stdout.on("data", (chunk) => {
    if (!stream.push(chunk)) child.stdout.pause();
  });
  child.on("error", (error) => fail(error.message));
  child.on("close", (code, signal) => {
    if (code === 0 && stream.writableEnded) stream.push(null);
    else fail(`it ended with ${signal ?? `exit code ${code}`}`);
  });
  return stream;
}
