// Runs one map or command of an earlier job on this machine. Whatever it writes for its job goes to a scratch folder.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { RerunSpec } from "../model/resubmission/rerun.ts";
import { deferred } from "../util/deferred.ts";
import { hasErrorCode, howdahError } from "../model/errors.ts";
import { taskIndexOf, jobIdOfAttempt, type AttemptId, type JobId } from "../model/ids.ts";
import { locationToUrl } from "../model/files/locations.ts";
import { redactedJobName } from "../model/secrets/redactor.ts";
import { isUrlSource } from "../model/files/shipped-files.ts";
import type { CommandArgv, CommandSpec, ShippedFile } from "../model/spec.ts";
import type { AttemptOutcome, TaskWork } from "../model/attempts/task-work.ts";
import { traitsOf, type DataJobSpec } from "../model/job-kinds.ts";
import { mapsRunProgram } from "../model/spec-queries.ts";
import { fileStore } from "../storage/local-fs/file-store.ts";
import type { Jobs } from "../client/cluster/jobs.ts";
import { LocalCluster } from "./cluster.ts";
import { LocalHistory } from "./history.ts";
import { attachStoreCredentials } from "../client/store-credentials.ts";
import { whenAborted, type JobWatcher } from "../client/run-job/context.ts";
import { OrderedStdoutForwarder } from "./ordered-stdout.ts";

/** Takes the program's place, writes down all that it was given, and keeps the task's folder standing. */
const DEBUG_STUB_SCRIPT =
  'cat > "$0/input"; export -p > "$0/setting"; for word; do printf "%s\\0" "$word"; done > "$0/words"; touch "$0/ready"; while sleep 60; do :; done';

export interface ReplayOptions {
  /** For a TypeScript map. */
  inspectPort?: number;
  /** For a program: the words to run it under, or none for a shell. */
  debugger?: string[];
  watcher: Pick<JobWatcher, "info" | "warn" | "stderr" | "stdout">;
  interrupted: AbortSignal;
}

type ReplayableSpec = DataJobSpec | CommandSpec;

/** Resolves to null after a debugger. */
export async function replayAttempt(
  attempt: AttemptId,
  jobs: Jobs | LocalHistory,
  options: ReplayOptions,
): Promise<AttemptOutcome | null> {
  const [id, { watcher }] = [jobIdOfAttempt(attempt), options];
  const rerunSpec = await jobs.rerunSpec(id, taskIndexOf(attempt));
  const work = findReplayWork(attempt, rerunSpec, options);
  const cluster = await LocalCluster.start({}, [rerunSpec.spec]);
  try {
    const folder = join(cluster.scratch.workDirectory, "replay");
    mkdirSync(folder);
    const files = [];
    for (const file of rerunSpec.spec.files) files.push(await restoreShippedFile(file, id, jobs, folder, watcher));
    const job = {
      id,
      nonce: randomUUID(),
      user: rerunSpec.user,
      spec: toReplaySpec(
        await attachStoreCredentials({ ...(rerunSpec.spec as ReplayableSpec), files }),
        folder,
        options,
      ),
    };
    if (job.spec.output)
      await fileStore.claim(job.spec.output.path, job.nonce).acquire({ overwrite: false, protectedPaths: [] });

    const [end, output] = [deferred<AttemptOutcome>(), new OrderedStdoutForwarder()];
    watcher.info(`Replaying ${attempt} (${redactedJobName(job.spec)}) on this machine.`);
    const kill = cluster.runStandaloneAttempt(job, attempt, work, (event) => {
      if (event.kind === "stderr") watcher.stderr(Buffer.from(event.bytes, "latin1"));
      else if (event.kind === "warning") watcher.warn(event.text);
      else if (event.kind === "ended") end.resolve(event.outcome);
    });
    if (options.debugger) return await runDebugger(folder, end.promise, options);
    whenAborted(options.interrupted, kill);
    output.attemptStarted(0, cluster.stdoutPathOf(attempt));
    const [outcome] = await Promise.all([
      end.promise.finally(() => output.jobEnded()),
      output.forwardTo((bytes) => watcher.stdout(bytes)),
    ]);
    return outcome;
  } finally {
    await cluster.close();
  }
}

function findReplayWork(attempt: AttemptId, { spec, works }: RerunSpec, options: ReplayOptions): TaskWork {
  const work = attempt.includes("_m_") ? works[taskIndexOf(attempt)] : undefined;
  if (!work)
    throw howdahError(
      "NOT_FOUND",
      `${attempt} cannot be replayed.`,
      "Only a map or a command can, and of a local job only one that its failure named. A reduce's input is gone with its job.",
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
  { staged, ...file }: ShippedFile,
  id: JobId,
  jobs: Jobs | LocalHistory,
  folder: string,
  watcher: ReplayOptions["watcher"],
): Promise<ShippedFile> {
  if (isUrlSource(file.source)) return file;
  const retainedPath = jobs instanceof LocalHistory ? jobs.findRetainedFile(id, file.name) : undefined;
  if (retainedPath) return { ...file, source: retainedPath };
  try {
    if (staged && !(jobs instanceof LocalHistory)) {
      const source = join(folder, staged.sha256);
      await jobs.saveFile(id, staged.sha256, source);
      return { ...file, source, archive: staged.isFolder ? "tar" : file.archive, visibility: "job" };
    }
  } catch (error) {
    if (!hasErrorCode(error, "NOT_FOUND")) throw error;
  }
  watcher.warn(`No copy of ${file.source} was kept, so it is used as it is now.`);
  return file;
}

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
    const outcome = await Promise.race([
      end,
      sleep(20, interrupted.aborted ? ({ kind: "killed" } as const) : null),
    ]);
    if (outcome) return outcome;
  }
  const program = readFileSync(join(folder, "words"), "utf8").split("\0").slice(0, -1);
  watcher.info(
    `This is the task's folder, with its environment. It ran ${JSON.stringify(program)}, with the stdin that is in $HOWDAH_INPUT.`,
  );
  const script = 'term=$TERM; . "$0/setting"; export TERM=$term HOWDAH_INPUT="$0/input"; cd "$PWD" && exec "$@"';
  const command = debuggerArgs.length > 0 ? [...debuggerArgs, ...program] : [process.env.SHELL ?? "sh"];
  await once(
    spawn("sh", ["-c", script, folder, ...command], {
      stdio: "inherit",
      env: { TERM: process.env.TERM, PATH: process.env.PATH },
    }),
    "exit",
  );
  return null;
}
