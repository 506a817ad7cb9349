// Gives an attempt's programs their folders and their environment. No folder serves two attempts.

import { copyFileSync, mkdirSync, rmdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { toStoreEnvironment } from "../../model/store-access.ts";
import { attemptProcessTag, PROCESS_TAG_VARIABLE, taskIdOfAttempt } from "../../model/ids.ts";
import { KiB } from "../../model/limits.ts";
import type { LocalizedFile } from "../../protocol/messages.ts";
import { JOB_BUNDLE_NAME, type TaskVariableSource } from "../../model/spec.ts";
import { removeTree } from "../../storage/local-fs/file-operations.ts";
import { withHadoopCommands } from "../../system/hadoop-home.ts";

import type { ProgramHost } from "../programs/run-program.ts";
import { hasCrlfOrBom, readScriptHead, type RepairedScriptCache } from "../programs/script-repair.ts";
import type { StderrOptions } from "../programs/stderr-log.ts";
import { TaskProcesses } from "../programs/task-processes.ts";
import type { AttemptContext } from "./context.ts";

const MAX_COPIED_BYTES = 64 * KiB;

let attemptCount = 0;
/** The variables that all of the job's attempts share. Copying this object is several times faster than merging two. */
let jobEnvironment: Record<string, string> | undefined;

/** The facts about an attempt that a job can ask to have in environment variables. */
export type TaskVariableValues = Partial<Record<TaskVariableSource, string | number | boolean>>;

/** How a kind of job wants its programs to be run. */
export interface ProgramHostOptions {
  /**
   * Whether the attempt gets a scratch folder with the shipped files. Otherwise it runs where the job was submitted.
   */
  hasOwnFolder: boolean;
  /** How programs report counters and their status on stderr, or null if they cannot. */
  reporterProtocol: StderrOptions["protocol"];
  /**
   * Processes with one of these marks (see system/processes/marks.ts) belong to the attempt, and are killed with
   * it.
   */
  marks: string[];
}

/** Makes an attempt's folders and environment, runs `work` with them, and removes the folders. */
export async function withProgramHost<T>(
  context: AttemptContext,
  { hasOwnFolder, reporterProtocol, marks }: ProgramHostOptions,
  variableValues: TaskVariableValues,
  work: (host: ProgramHost) => Promise<T>,
): Promise<T> {
  const { spec, supervisor, pipes, repairedScripts, reporter } = context;
  const tag = attemptProcessTag(context.tag, context.attempt);
  const workFolder = hasOwnFolder ? join(context.folders.scratch, context.attempt) : null;
  const directory = workFolder ?? spec.submitDirectory;
  const temporaryDirectory = Object.hasOwn(spec.environment, "TMPDIR")
    ? null
    : nextTemporaryPath(context.folders.scratch);
  try {
    if (temporaryDirectory) mkdirSync(temporaryDirectory, 0o700);
    if (workFolder) {
      mkdirSync(workFolder);
      for (const file of context.files)
        if (file.name !== JOB_BUNDLE_NAME) localizeFile(file, workFolder, repairedScripts);
    }
    const environment = buildTaskEnvironment(context, variableValues, directory);
    if (temporaryDirectory) environment.TMPDIR = temporaryDirectory;
    return await work({
      directory,
      temporaryDirectory,
      processes: new TaskProcesses(supervisor, { tag, marks }, context.allocation.memoryBytes),
      submitDirectory: spec.submitDirectory,
      environment: withHadoopCommands(spec, context.folders.scratch, environment),
      umask: spec.umask,
      stderr: { protocol: reporterProtocol },
      pipes,
      repairedScripts,
      reporter,
    });
  } finally {
    if (workFolder) removeFolder(workFolder);
    if (temporaryDirectory) removeFolder(temporaryDirectory);
  }
}

/** The name is short, because the paths of sockets in a temporary folder are limited to about 100 bytes. */
function nextTemporaryPath(parent: string): string {
  const path = join(parent, `t${attemptCount}`);
  attemptCount++;
  return path;
}

/** Tries `rmdir` first, because most of these folders are empty. */
function removeFolder(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    removeTree(folder);
  }
}

/**
 * Puts a shipped file in a task's folder. Scripts and small files are copied. Folders and large files are linked to the
 * cache's read-only copy.
 */
export function localizeFile(
  { name, path }: LocalizedFile,
  folder: string,
  repairedScripts: RepairedScriptCache,
): void {
  const destination = join(folder, name);
  const stats = statSync(path);
  if (stats.isDirectory()) return symlinkSync(path, destination);
  const head = readScriptHead(path);
  const mayBreakOnCrlf = head.shebang !== null || /\.(sh|bash|awk)$/.test(name);
  // A script cannot be a link, because interpreters resolve links before they check its suffix or look for modules
  // beside it.
  const isScript = !head.isBinary && (mayBreakOnCrlf || /\.(py|[cm]?[jt]s|rb|pl|php|R)$/.test(name));
  if (!isScript && stats.size > MAX_COPIED_BYTES) return symlinkSync(path, destination);
  const source = mayBreakOnCrlf && hasCrlfOrBom(head) ? repairedScripts.getRepairedCopy(path) : path;
  copyFileSync(source, destination);
}

function buildTaskEnvironment(
  context: AttemptContext,
  variableValues: TaskVariableValues,
  directory: string,
): Record<string, string> {
  const { job, spec, attempt } = context;
  const allValues: TaskVariableValues = {
    ...variableValues,
    jobId: job.id,
    user: job.user,
    taskId: taskIdOfAttempt(attempt),
    attemptId: attempt,
  };
  jobEnvironment ??= { ...context.environment, ...spec.environment };
  const variables = { ...jobEnvironment };
  for (const [name, source] of Object.entries(spec.taskVariables)) {
    const value = allValues[source];
    if (value !== undefined && !Object.hasOwn(spec.environment, name)) variables[name] = String(value);
  }
  Object.assign(variables, toStoreEnvironment(spec.stores), context.allocation.variables);
  variables.PWD = directory;
  variables[PROCESS_TAG_VARIABLE] = attemptProcessTag(context.tag, attempt);
  if (!spec.stores) return variables;
  // A store's settings unset a variable by giving it the value `undefined`.
  return Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== undefined));
}
