// Runs one map or command of an earlier job, from any backend, on this machine. The output that the attempt writes goes
// to a scratch folder.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { RerunSpec } from "../model/resubmission/rerun.ts";
import { deferred } from "../util/deferred.ts";
import { unsupportedError, howdahError } from "../model/errors.ts";
import { taskIndexOf, jobIdOfAttempt, type AttemptId, type JobId } from "../model/ids.ts";
import { locationToUrl } from "../model/files/locations.ts";
import { redactedJobName } from "../model/secrets/redactor.ts";
import { isUrlSource } from "../model/files/shipped-files.ts";
import {
  JOB_BUNDLE_NAME,
  type CommandArgv,
  type CommandSpec,
  type JavaSpec,
  type ShippedFile,
} from "../model/spec.ts";
import type { AttemptOutcome, TaskWork } from "../model/attempts/task-work.ts";
import { traitsOf, type DataJobSpec } from "../model/job-kinds.ts";
import { mapsRunProgram } from "../model/spec-queries.ts";
import { fileStore } from "../storage/local-fs/file-store.ts";
import type { Backend } from "../client/backend/backend.ts";
import type { JobWatcher } from "../client/backend/context.ts";
import { attachStoreCredentials } from "../client/store-credentials.ts";
import { KiB } from "../model/limits.ts";
import { whenAborted } from "../util/when-aborted.ts";
import { LocalCluster } from "./cluster.ts";
import type { StdoutSpool } from "./stdout-spool.ts";

const STDOUT_POLL_MS = 50;

/**
 * The stub runs in place of the program. It saves its stdin, environment and arguments, and waits so that the
 * task's folder stays.
 */
const DEBUG_STUB_SCRIPT =
  'cat > "$0/input"; export -p > "$0/setting"; for word; do printf "%s\\0" "$word"; done > "$0/words"; touch "$0/ready"; while sleep 60; do :; done';

export interface ReplayOptions {
  /** The port on which a TypeScript map waits for a Node debugger. */
  inspectPort?: number;
  /** The command to run a task's program under. An empty list opens a shell instead. */
  debugger?: string[];
  watcher: Pick<JobWatcher, "info" | "warn" | "stderr" | "stdout">;
  interrupted: AbortSignal;
}

type ReplayableSpec = Exclude<DataJobSpec, JavaSpec> | CommandSpec;

/** Resolves to the attempt's outcome, or to null if a debugger ran the program instead. */
export async function replayAttempt(
  attempt: AttemptId,
  backend: Backend,
  options: ReplayOptions,
): Promise<AttemptOutcome | null> {
  const { watcher } = options;
  const id = jobIdOfAttempt(attempt);
  const rerunSpec = await backend.rerunSpec(id, taskIndexOf(attempt));
  const work = findReplayWork(attempt, rerunSpec, options);
  const cluster = await LocalCluster.start({}, [rerunSpec.spec]);
  try {
    const folder = join(cluster.scratch.workDirectory, "replay");
    mkdirSync(folder);
    const files = [];
    for (const file of rerunSpec.spec.files)
      files.push(await restoreShippedFile(file, id, backend, folder, watcher));
    const spec = await attachStoreCredentials({ ...(rerunSpec.spec as ReplayableSpec), files });
    const job = { id, nonce: randomUUID(), user: rerunSpec.user, spec: toReplaySpec(spec, folder, options) };
    if (job.spec.output)
      await fileStore.claim(job.spec.output.path, job.nonce).acquire({ overwrite: false, protectedPaths: [] });

    const end = deferred<AttemptOutcome>();
    watcher.info(`Replaying ${attempt} (${redactedJobName(job.spec)}) on this machine.`);
    const kill = cluster.runStandaloneAttempt(job, attempt, work, (event) => {
      if (event.kind === "stderr") watcher.stderr(Buffer.from(event.bytes, "latin1"));
      else if (event.kind === "warning") watcher.warn(event.text);
      else if (event.kind === "ended") end.resolve(event.outcome);
    });
    if (options.debugger) return await runDebugger(folder, end.promise, options);
    whenAborted(options.interrupted, kill);
    return await forwardStdoutUntilEnd(cluster.stdoutSpool, attempt, end.promise, watcher);
  } finally {
    await cluster.close();
  }
}

async function forwardStdoutUntilEnd(
  spool: StdoutSpool,
  attempt: AttemptId,
  end: Promise<AttemptOutcome>,
  watcher: ReplayOptions["watcher"],
): Promise<AttemptOutcome> {
  const buffer = Buffer.allocUnsafe(256 * KiB);
  let offset = 0;
  for (;;) {
    // The end is awaited first, because only a size that is measured after the end is final.
    const outcome = await Promise.race([end, sleep(STDOUT_POLL_MS, null, { ref: false })]);
    const size = spool.measure(attempt, offset);
    while (offset < size) {
      const bytes = spool.take(attempt, offset, buffer);
      if (bytes.length === 0) break;
      offset += bytes.length;
      await watcher.stdout(bytes);
    }
    if (outcome) return outcome;
  }
}

function findReplayWork(attempt: AttemptId, { spec, works }: RerunSpec, options: ReplayOptions): TaskWork {
  if (!traitsOf(spec).supportsRerun)
    throw unsupportedError(
      "replaying a task of a Java job",
      "Run the job with -D mapreduce.framework.name=local to debug it in one JVM.",
    );
  const work = attempt.includes("_m_") ? works[taskIndexOf(attempt)] : undefined;
  if (!work)
    throw howdahError(
      "NOT_FOUND",
      `${attempt} cannot be replayed.`,
      "Only a map or a command that `howdah job attempts` lists can be. A reduce's input is gone with its job.",
    );
  if (options.debugger && !mapsRunProgram(spec))
    throw howdahError(
      "BAD_OPTION",
      "--debug is for programs, and this task runs none.",
      "A TypeScript map takes --inspect.",
    );
  if (options.inspectPort !== undefined && !traitsOf(spec).supportsInspector)
    throw howdahError("BAD_OPTION", "--inspect is for TypeScript maps.", "A program takes --debug.");
  return work.kind === "map" ? { ...work, debugPort: options.inspectPort } : work;
}

async function restoreShippedFile(
  file: ShippedFile,
  id: JobId,
  backend: Backend,
  folder: string,
  watcher: ReplayOptions["watcher"],
): Promise<ShippedFile> {
  const { staged: _staged, ...current } = file;
  if (isUrlSource(file.source)) return current;
  const restored = await backend.restoreShippedFile(id, file, folder);
  // A bundle's path has its digest, so the bundle cannot have changed.
  if (!restored && file.name !== JOB_BUNDLE_NAME)
    watcher.warn(`No copy of ${file.source} was kept, so it is used as it is now.`);
  return restored ?? current;
}

/** Sends the job's output to `folder`, and puts the debug stub in front of its program if a debugger is wanted. */
function toReplaySpec(spec: ReplayableSpec, folder: string, options: ReplayOptions): ReplayableSpec {
  const path = join(folder, "output");
  const redirectOutputVariable = ([name, value]: [string, string]) => [
    name,
    spec.output && value === locationToUrl(spec.output.path) ? `file:${path}` : value,
  ];
  const output = spec.output && { ...spec.output, path, completes: false };
  const common = {
    environment: Object.fromEntries(Object.entries(spec.environment).map(redirectOutputVariable)) as Record<
      string,
      string
    >,
    output,
    showStderr: true,
    silenceTimeoutMs: null,
  };
  const wrapWithDebugStub = (command: CommandArgv): CommandArgv =>
    options.debugger ? ["sh", "-c", DEBUG_STUB_SCRIPT, folder, ...command] : command;
  switch (spec.kind) {
    case "command":
      return {
        ...spec,
        ...common,
        command: wrapWithDebugStub(spec.command),
        graceMs: 0,
        timeLimitMs: options.debugger ? null : spec.timeLimitMs,
      };
    case "mapreduce": {
      const mapper = spec.mapper.kind === "program" && {
        mapper: { ...spec.mapper, command: wrapWithDebugStub(spec.mapper.command) },
      };
      return { ...spec, ...common, ...mapper } as ReplayableSpec;
    }

    case "typescript":
      return { ...spec, ...common };
  }
}

/** The debugger gets the terminal, so the task's input is in a file. */
async function runDebugger(
  folder: string,
  end: Promise<AttemptOutcome>,
  { debugger: debuggerArgs = [], watcher, interrupted }: ReplayOptions,
): Promise<AttemptOutcome | null> {
  while (!existsSync(join(folder, "ready"))) {
    const outcome = await Promise.race([end, sleep(20, null)]);
    if (outcome) return outcome;
    if (interrupted.aborted) return { kind: "killed" };
  }
  const program = readFileSync(join(folder, "words"), "utf8").split("\0").slice(0, -1);
  watcher.info(
    `This is the task's folder, with its environment. It ran ${JSON.stringify(program)}, with the stdin that is in $HOWDAH_INPUT.`,
  );
  const script = 'term=$TERM; . "$0/setting"; export TERM=$term HOWDAH_INPUT="$0/input"; cd "$PWD" && exec "$@"';
  const command = debuggerArgs.length > 0 ? [...debuggerArgs, ...program] : [process.env.SHELL ?? "sh"];
  const child = spawn("sh", ["-c", script, folder, ...command], {
    stdio: "inherit",
    env: { TERM: process.env.TERM, PATH: process.env.PATH },
  });
  await once(child, "exit");
  return null;
}
