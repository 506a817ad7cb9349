// Watches an attempt in its runner, and stops it when it falls silent or runs too long.

import { HowdahError } from "../../model/errors.ts";
import type { AttemptId, JobId } from "../../model/ids.ts";
import type { WorkerToRunnerMessage } from "../../protocol/messages.ts";
import type { PhaseTimer } from "../../model/attempts/phases.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import type { JobSpec } from "../../model/spec.ts";
import { formatDuration } from "../../util/text.ts";
import type { AttemptOutcome, TaskWork, AttemptEvent } from "../../model/attempts/task-work.ts";
import type { RunnerProcess } from "../runners/runner-process.ts";

import type { Deferred } from "../../util/deferred.ts";

/** A lifecycle task that hangs, on a dead mount for instance, must give its slot up in the end. */
const LIFECYCLE_TASK_TIMEOUT_MS = 30 * 60_000;
/** How long after a command's grace period its runner may take to pass on the command's last output. */
const FINAL_OUTPUT_GRACE_MS = 500;

/** A running attempt, as its worker knows it. */
export interface WorkerAttempt {
  id: AttemptId;
  job: JobId;
  abortController: AbortController;
  /** Resolves if the tracker lets the attempt commit. */
  commitGrant: Deferred<void>;
  phaseTimer: PhaseTimer;
  emit: (event: AttemptEvent) => void;
}

interface AttemptTimeouts {
  inactivityMs: number | null;
  timeLimitMs: number | null;
  graceMs: number;
  /** A Java task shows that it is alive in another way, so its time-out has another remedy. */
  isJava?: boolean;
}

export const isUserTask = ({ kind }: TaskWork): boolean =>
  kind === "map" || kind === "reduce" || kind === "command";

export function attemptTimeoutsFor(spec: JobSpec, work: TaskWork, defaultGraceMs: number): AttemptTimeouts {
  const inactivityMs = isUserTask(work) ? spec.silenceTimeoutMs : LIFECYCLE_TASK_TIMEOUT_MS;
  return work.kind === "command" && spec.kind === "command"
    ? { inactivityMs, timeLimitMs: spec.timeLimitMs, graceMs: spec.graceMs ?? defaultGraceMs }
    : { inactivityMs, timeLimitMs: null, graceMs: 0, isJava: spec.kind === "java" };
}

/** Rejects if the runner dies or the attempt is stopped. The runner must then be killed. */
export async function superviseAttempt(
  runner: RunnerProcess,
  command: WorkerToRunnerMessage & { kind: "run" },
  { id, abortController, commitGrant, phaseTimer, emit }: WorkerAttempt,
  { inactivityMs, timeLimitMs, graceMs, isJava = false }: AttemptTimeouts,
): Promise<AttemptOutcome> {
  const stopAfter = (limitMs: number | null, reason: (limitMs: number) => HowdahError) =>
    limitMs === null ? null : new WatchdogTimer(limitMs, () => abortController.abort(reason(limitMs)));
  const requestTermination = () => runner.send({ kind: "terminate", attempt: id, graceMs });
  const killSignal =
    graceMs > 0 ? abortAfterGrace(abortController.signal, graceMs, requestTermination) : abortController.signal;
  const inactivityTimer = stopAfter(inactivityMs, (limitMs) => inactivityError(limitMs, isJava));
  const deadline = stopAfter(timeLimitMs, timeLimitError);
  void commitGrant.promise.then(() => runner.send({ kind: "grantCommit", attempt: id }));
  const onEvent = (event: AttemptEvent) => {
    if (event.kind === "progress") {
      inactivityTimer?.reset();
      phaseTimer.enter(event.progress.phase ?? "work");
    }
    emit(event);
  };
  try {
    return await runner.run(command, onEvent, killSignal);
  } finally {
    inactivityTimer?.stop();
    deadline?.stop();
  }
}

/** Returns a signal that fires a grace period after `stop`. In that period, the command may end by itself. */
function abortAfterGrace(stop: AbortSignal, graceMs: number, requestTermination: () => void): AbortSignal {
  stop.throwIfAborted();
  const kill = new AbortController();
  stop.addEventListener("abort", () => {
    requestTermination();
    setTimeout(() => kill.abort(stop.reason), graceMs + FINAL_OUTPUT_GRACE_MS).unref();
  });
  return kill.signal;
}

function timeLimitError(limitMs: number): HowdahError {
  return new HowdahError("TIME_LIMIT", `The command was stopped at its time limit of ${formatDuration(limitMs)}.`, {
    remedy: "If it is only slow, raise --time-limit.",
  });
}

function inactivityError(limitMs: number, isJava: boolean): HowdahError {
  const message = `The task timed out: it read, wrote and reported nothing for ${formatDuration(limitMs)}.`;
  return new HowdahError("TIMED_OUT", message, {
    remedy: isJava
      ? "If it is only slow, have it call context.progress() now and then, or raise mapreduce.task.timeout."
      : "If it is only slow, have it write to stderr now and then, or raise the time-out.",
  });
}
