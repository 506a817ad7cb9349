// Watches an attempt in its runner, and stops it when it falls silent or runs too long.

import { HowdahError } from "../model/errors.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import type { AttemptNews, ToRunner } from "../protocol/messages.ts";
import type { PhaseClock } from "../model/phases.ts";
import { SilenceTimer } from "../util/silence-timer.ts";
import type { JobSpec } from "../model/spec.ts";
import { formatDuration } from "../util/text.ts";
import type { Outcome, Work } from "../model/work.ts";
import type { RunnerProcess } from "./runner-process.ts";

/** So that a step which hangs, on a dead mount for instance, gives its place up. */
const STEP_SILENCE_MS = 30 * 60_000;
const LAST_WORDS_MS = 500;

/** As its worker knows it. */
export interface Attempt {
  id: AttemptId;
  job: JobId;
  stopper: AbortController;
  clock: PhaseClock;
  tell: (news: AttemptNews) => void;
}

interface Limits {
  silenceMs: number | null;
  timeMs: number | null;
  graceMs: number;
}

export const isTask = ({ kind }: Work): boolean => kind === "map" || kind === "reduce" || kind === "command";

export function limitsOf(spec: JobSpec, work: Work, usualGraceMs: number): Limits {
  const silenceMs = isTask(work) ? spec.silenceTimeoutMs : STEP_SILENCE_MS;
  return work.kind === "command" && spec.kind === "command"
    ? { silenceMs, timeMs: spec.timeLimitMs, graceMs: spec.graceMs ?? usualGraceMs }
    : { silenceMs, timeMs: null, graceMs: 0 };
}

/** Rejects if the runner dies or the attempt is stopped. The runner must then be killed. */
export async function supervise(
  runner: RunnerProcess,
  order: ToRunner & { kind: "run" },
  { id, stopper, clock, tell }: Attempt,
  { silenceMs, timeMs, graceMs }: Limits,
): Promise<Outcome> {
  const stopAfter = (limitMs: number | null, reason: (limitMs: number) => HowdahError) =>
    limitMs === null ? null : new SilenceTimer(limitMs, () => stopper.abort(reason(limitMs)));
  const warn = () => runner.send({ kind: "terminate", attempt: id, graceMs });
  const kill = graceMs > 0 ? afterGrace(stopper.signal, graceMs, warn) : stopper.signal;
  const [silence, deadline] = [stopAfter(silenceMs, timedOut), stopAfter(timeMs, ranTooLong)];
  const onNews = (news: AttemptNews) => {
    if (news.kind === "progress") {
      silence?.reset();
      clock.enter(news.progress.phase ?? "work");
    }
    tell(news);
  };
  try {
    return await runner.run(order, onNews, kill);
  } finally {
    silence?.stop();
    deadline?.stop();
  }
}

/** Fires a while after `stop`, in which the command may end by itself. */
function afterGrace(stop: AbortSignal, graceMs: number, warn: () => void): AbortSignal {
  stop.throwIfAborted();
  const kill = new AbortController();
  stop.addEventListener("abort", () => {
    warn();
    setTimeout(() => kill.abort(stop.reason), graceMs + LAST_WORDS_MS).unref();
  });
  return kill.signal;
}

function ranTooLong(limitMs: number): HowdahError {
  return new HowdahError("TIME_LIMIT", `The command was stopped at its time limit of ${formatDuration(limitMs)}.`, {
    remedy: "If it is only slow, raise --time-limit.",
  });
}

function timedOut(limitMs: number): HowdahError {
  const message = `The task timed out: it read, wrote and reported nothing for ${formatDuration(limitMs)}.`;
  return new HowdahError("TIMED_OUT", message, {
    remedy: "If it is only slow, have it write to stderr now and then, or raise the time-out.",
  });
}
