// A Java job's own committer. Like Hadoop's file committer, it lets a task's commit replace any earlier one.

import { attemptSerialOf, jobIdOfAttempt, taskIdOfAttempt } from "../../src/model/ids.ts";

const REQUEST_INTERVAL_MS = 500;

const truthOf = ({ checker }, attempt) => checker.groundTruthOf(jobIdOfAttempt(attempt));

function* waitForGrant(worker, attempt) {
  while (!worker.attempts.get(attempt).hasCommitGrant) {
    worker.emit(attempt, { kind: "commitRequested" });
    yield REQUEST_INTERVAL_MS;
  }
}

export function abortEarlierAttempts(world, attempt) {
  const { uncommitted } = truthOf(world, attempt);
  for (const other of uncommitted)
    if (taskIdOfAttempt(other) === taskIdOfAttempt(attempt) && attemptSerialOf(other) < attemptSerialOf(attempt))
      uncommitted.delete(other);
}

export function* commitTask(world, worker, attempt) {
  const { random } = world;
  const { isRandom, writers, uncommitted, committed } = truthOf(world, attempt);
  // An attempt that wrote nothing has nothing to commit, and asks for no grant.
  if (isRandom && random(4) === 0) return;
  writers.add(attempt);
  uncommitted.add(attempt);
  yield* waitForGrant(worker, attempt);
  // Some commits stall, and their workers are cut off for so long that the tracker may give them up.
  const isStalled = world.isInjectingFaults && random(6) === 0;
  const commitMs = random(isStalled ? 30_000 : 500);
  if (isStalled) worker.cutOffUntil = Math.max(worker.cutOffUntil, world.time.now + commitMs + 1000);
  yield commitMs;
  if (uncommitted.delete(attempt)) committed.set(taskIdOfAttempt(attempt), attempt);
  yield random(500);
}

export function* commitJob(world, worker, attempt, work) {
  const { uncommitted, committed } = truthOf(world, attempt);
  yield* waitForGrant(worker, attempt);
  world.checker.noteJobCommit(attempt, work);
  for (const stale of work.staleCommits) {
    uncommitted.delete(stale);
    committed.delete(taskIdOfAttempt(stale));
  }
}
