// Gives an attempt's programs their folders and their environment. No folder serves two attempts.

import { copyFileSync, mkdirSync, rmdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { variablesOf } from "../model/access.ts";
import { attemptTag, PROCESS_TAG, taskOf } from "../model/ids.ts";
import { KiB } from "../model/limits.ts";
import type { LocalFile } from "../protocol/messages.ts";
import { BUNDLE, type TaskFact } from "../model/spec.ts";
import { removeTree } from "../storage/local-files.ts";
import { withHadoopCommands } from "../system/hadoop-home.ts";
import { OWN_MARKS } from "../system/processes/marks.ts";
import type { ProgramHost } from "./programs/program.ts";
import { isFromWindows, readHead, type ScriptRepairs } from "./programs/scripts.ts";
import { TaskProcesses } from "./programs/task-processes.ts";
import type { AttemptContext } from "./context.ts";

const MAX_COPIED_BYTES = 64 * KiB;

let attemptsServed = 0;
/** Copying one object is several times faster than joining two. */
let jobEnvironment: Record<string, string> | undefined;

export type Facts = Partial<Record<TaskFact, string | number | boolean>>;

export async function withProgramHost<T>(
  context: AttemptContext,
  facts: Facts,
  work: (host: ProgramHost) => Promise<T>,
): Promise<T> {
  const { spec, launcher, pipes, repairs, reporter } = context;
  const ownFolder = spec.kind === "command" && !spec.sandbox ? null : join(context.folders.own, context.attempt);
  const protocol =
    spec.kind === "mapreduce" ? { prefix: spec.reporterPrefix, maxCounters: spec.maxUserCounters } : null;
  const directory = ownFolder ?? spec.submitDirectory;
  // The temporary folder has a short name, because the paths of sockets in it are limited to about 100 bytes.
  const temporaryDirectory = Object.hasOwn(spec.environment, "TMPDIR")
    ? null
    : join(context.folders.own, `t${attemptsServed++}`);
  // A streaming job's programs descend from the launcher, and its runner's own children are compressors.
  const marks = spec.kind === "mapreduce" ? [] : OWN_MARKS;
  try {
    if (temporaryDirectory) mkdirSync(temporaryDirectory, 0o700);
    if (ownFolder) {
      mkdirSync(ownFolder);
      for (const file of context.files) if (file.name !== BUNDLE) place(file, ownFolder, repairs);
    }
    const environment = environmentFor(context, facts, directory);
    if (temporaryDirectory) environment.TMPDIR = temporaryDirectory;
    return await work({
      directory,
      temporaryDirectory,
      processes: new TaskProcesses(attemptTag(context.tag, context.attempt), marks),
      submitDirectory: spec.submitDirectory,
      environment: withHadoopCommands(spec, context.folders.own, environment),
      memoryBytes: context.allowance.memoryBytes,
      umask: spec.umask,
      stderr: { protocol, show: spec.showStderr || context.cluster !== null },
      launcher,
      pipes,
      repairs,
      reporter,
    });
  } finally {
    if (ownFolder) remove(ownFolder);
    if (temporaryDirectory) remove(temporaryDirectory);
  }
}

/** Most are empty, and then one call does it. */
function remove(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    removeTree(folder);
  }
}

/** What is large or a folder is a link to the cache's read-only copy. The rest is the task's own. */
function place({ name, path }: LocalFile, folder: string, repairs: ScriptRepairs): void {
  const own = join(folder, name);
  const stats = statSync(path);
  if (stats.isDirectory()) return symlinkSync(path, own);
  const head = readHead(path);
  const tripsOnCrlf = head.shebang !== null || /\.(sh|bash|awk)$/.test(name);
  // Interpreters follow a link before they look at a script's suffix, or for the modules beside it.
  const isScript = !head.isBinary && (tripsOnCrlf || /\.(py|[cm]?[jt]s|rb|pl|php|R)$/.test(name));
  if (!isScript && stats.size > MAX_COPIED_BYTES) return symlinkSync(path, own);
  copyFileSync(tripsOnCrlf && isFromWindows(head) ? repairs.copyOf(path) : path, own);
}

function environmentFor(context: AttemptContext, facts: Facts, directory: string): Record<string, string> {
  const { job, spec, attempt } = context;
  const allFacts: Facts = { ...facts, jobId: job.id, user: job.user, taskId: taskOf(attempt), attemptId: attempt };
  const variables = { ...(jobEnvironment ??= { ...context.environment, ...spec.environment }) };
  for (const [name, fact] of Object.entries(spec.taskVariables)) {
    if (allFacts[fact] !== undefined && !Object.hasOwn(spec.environment, name))
      variables[name] = String(allFacts[fact]);
  }
  Object.assign(variables, variablesOf(spec.stores), context.allowance.variables);
  variables.PWD = directory;
  variables[PROCESS_TAG] = attemptTag(context.tag, attempt);
  if (!spec.stores) return variables;
  return Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== undefined));
}
