// Runs one map or command of an earlier job on this machine. Whatever it writes for its job goes to a scratch folder.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Recipe } from "../protocol/api.ts";
import { deferred } from "../util/deferred.ts";
import { hasCode, refusal } from "../model/errors.ts";
import { indexOf, jobOf, type AttemptId, type JobId } from "../model/ids.ts";
import { urlOf } from "../model/locations.ts";
import { shownNameOf } from "../model/secrets/redactor.ts";
import { isUrl } from "../model/sources.ts";
import type { Command, CommandSpec, DataSpec, ShippedFile } from "../model/spec.ts";
import type { Outcome, Work } from "../model/work.ts";
import { fileStore } from "../storage/file-store.ts";
import type { Jobs } from "../client/cluster/jobs.ts";
import { LocalCluster } from "./cluster.ts";
import { LocalHistory } from "./history.ts";
import { withStores } from "../client/stores.ts";
import { whenAborted, type Watcher } from "../client/running/context.ts";
import { OrderedOutput } from "../client/running/ordered-output.ts";

/** Takes the program's place, writes down all that it was given, and keeps the task's folder standing. */
const STAND_IN =
  'cat > "$0/input"; export -p > "$0/setting"; for word; do printf "%s\\0" "$word"; done > "$0/words"; touch "$0/ready"; while sleep 60; do :; done';

export interface ReplayOptions {
  /** For a TypeScript map. */
  inspectPort?: number;
  /** For a program: the words to run it under, or none for a shell. */
  debugger?: string[];
  watcher: Pick<Watcher, "say" | "warn" | "stderr" | "stdout">;
  interrupted: AbortSignal;
}

type Spec = DataSpec | CommandSpec;

/** Resolves to null after a debugger. */
export async function replay(
  attempt: AttemptId,
  jobs: Jobs | LocalHistory,
  options: ReplayOptions,
): Promise<Outcome | null> {
  const [id, { watcher }] = [jobOf(attempt), options];
  const recipe = await jobs.recipe(id, indexOf(attempt));
  const work = workOf(attempt, recipe, options);
  const cluster = await LocalCluster.start({}, [recipe.spec]);
  try {
    const folder = join(cluster.scratch.workDirectory, "replay");
    mkdirSync(folder);
    const files = [];
    for (const file of recipe.spec.files) files.push(await fileAsItWas(file, id, jobs, folder, watcher));
    const job = {
      id,
      nonce: randomUUID(),
      user: recipe.user,
      spec: harmless(await withStores({ ...(recipe.spec as Spec), files }), folder, options),
    };
    if (job.spec.output)
      await fileStore.claim(job.spec.output.path, job.nonce).acquire({ overwrite: false, keep: [] });

    const [end, output] = [deferred<Outcome>(), new OrderedOutput()];
    watcher.say(`Replaying ${attempt} (${shownNameOf(job.spec)}) on this machine.`);
    const kill = cluster.runAlone(job, attempt, work, (news) => {
      if (news.kind === "stderr") watcher.stderr(Buffer.from(news.bytes, "latin1"));
      else if (news.kind === "warning") watcher.warn(news.text);
      else if (news.kind === "ended") end.resolve(news.outcome);
    });
    if (options.debugger) return await debug(folder, end.promise, options);
    whenAborted(options.interrupted, kill);
    output.attemptStarted(0, cluster.stdoutOf(attempt));
    const [outcome] = await Promise.all([
      end.promise.finally(() => output.jobEnded()),
      output.passOn((bytes) => watcher.stdout(bytes)),
    ]);
    return outcome;
  } finally {
    await cluster.close();
  }
}

function workOf(attempt: AttemptId, { spec, works }: Recipe, options: ReplayOptions): Work {
  const work = attempt.includes("_m_") ? works[indexOf(attempt)] : undefined;
  if (!work)
    throw refusal(
      "NOT_FOUND",
      `${attempt} cannot be replayed.`,
      "Only a map or a command can, and of a local job only one that its failure named. A reduce's input is gone with its job.",
    );
  const isProgram = spec.kind === "command" || (spec.kind === "mapreduce" && spec.mapper.kind === "program");
  if (options.debugger && !isProgram)
    throw refusal(
      "BAD_OPTION",
      "--debug is for programs, and this task runs none.",
      "A TypeScript map takes --inspect.",
    );
  if (options.inspectPort !== undefined && spec.kind !== "typescript")
    throw refusal("BAD_OPTION", "--inspect is for TypeScript maps.", "A program takes --debug.");
  return work.kind === "map" ? { ...work, debugPort: options.inspectPort } : work;
}

async function fileAsItWas(
  { staged, ...file }: ShippedFile,
  id: JobId,
  jobs: Jobs | LocalHistory,
  folder: string,
  watcher: ReplayOptions["watcher"],
): Promise<ShippedFile> {
  if (isUrl(file.source)) return file;
  const kept = jobs instanceof LocalHistory ? jobs.keptFile(id, file.name) : undefined;
  if (kept) return { ...file, source: kept };
  try {
    if (staged && !(jobs instanceof LocalHistory)) {
      const source = join(folder, staged.sha256);
      await jobs.saveFile(id, staged.sha256, source);
      return { ...file, source, archive: staged.isFolder ? "tar" : file.archive, visibility: "job" };
    }
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  }
  watcher.warn(`No copy of ${file.source} was kept, so it is used as it is now.`);
  return file;
}

function harmless(spec: Spec, folder: string, options: ReplayOptions): Spec {
  const path = join(folder, "output");
  const moved = ([name, value]: [string, string]) => [
    name,
    spec.output && value === urlOf(spec.output.path) ? `file:${path}` : value,
  ];
  const output = spec.output && { ...spec.output, path, completes: false };
  const common = {
    environment: Object.fromEntries(Object.entries(spec.environment).map(moved)) as Record<string, string>,
    output,
    showStderr: true,
    silenceTimeoutMs: null,
  };
  const standIn = (command: Command): Command =>
    options.debugger ? ["sh", "-c", STAND_IN, folder, ...command] : command;
  if (spec.kind === "command")
    return {
      ...spec,
      ...common,
      command: standIn(spec.command),
      graceMs: 0,
      timeLimitMs: options.debugger ? null : spec.timeLimitMs,
    };
  const mapper = spec.kind === "mapreduce" &&
    spec.mapper.kind === "program" && { mapper: { ...spec.mapper, command: standIn(spec.mapper.command) } };
  return { ...spec, ...common, ...mapper } as Spec;
}

/** The debugger gets the terminal, so the task's input is in a file. */
async function debug(
  folder: string,
  end: Promise<Outcome>,
  { debugger: words = [], watcher, interrupted }: ReplayOptions,
): Promise<Outcome | null> {
  while (!existsSync(join(folder, "ready"))) {
    const outcome = await Promise.race([
      end,
      sleep(20, interrupted.aborted ? ({ kind: "killed" } as const) : null),
    ]);
    if (outcome) return outcome;
  }
  const program = readFileSync(join(folder, "words"), "utf8").split("\0").slice(0, -1);
  watcher.say(
    `This is the task's folder, with its environment. It ran ${JSON.stringify(program)}, with the stdin that is in $HOWDAH_INPUT.`,
  );
  const script = 'term=$TERM; . "$0/setting"; export TERM=$term HOWDAH_INPUT="$0/input"; cd "$PWD" && exec "$@"';
  const command = words.length > 0 ? [...words, ...program] : [process.env.SHELL ?? "sh"];
  await once(
    spawn("sh", ["-c", script, folder, ...command], {
      stdio: "inherit",
      env: { TERM: process.env.TERM, PATH: process.env.PATH },
    }),
    "exit",
  );
  return null;
}
