// What runners do, as generators: each yields the time that it takes next, and returns its outcome.

import { ShapeObserver } from "../../src/formats/rows/shape-observer.ts";
import { isMapOrReduce, taskIndexOf } from "../../src/model/ids.ts";
import { hashSchema, inferColumns } from "../../src/model/columns/infer-columns.ts";
import { mergeShapes } from "../../src/model/columns/row-shape.ts";
import { abortEarlierAttempts, commitJob, commitTask } from "./java-committer.js";
import { WORKER_TIMEOUT_MS } from "./tracker.js";

const POLL_MS = 400;
const FETCH_TIMEOUT_MS = WORKER_TIMEOUT_MS + 5000;

const succeeded = (result) => ({ kind: "succeeded", result });
const failed = (code, more) => ({ kind: "failed", failure: { code, message: code, remedy: "", ...more } });

export function* simulateAttempt(world, worker, context, launch) {
  const { attempt, work } = launch;
  const isJavaTask = context.job.spec.kind === "java" && isMapOrReduce(work.kind);
  if (isJavaTask && !work.isSpeculative) abortEarlierAttempts(world, attempt);
  const outcome = yield* simulateWork(world, worker, context, launch);
  if (!isJavaTask || outcome.kind !== "succeeded") return outcome;
  yield* commitTask(world, worker, attempt);
  if (!world.isInjectingFaults || world.random(10) > 0) return outcome;
  world.checker.noteFault(context.job.id, work.kind, work.index);
  return failed("RUNNER_DIED");
}

function* simulateWork(world, worker, context, { attempt, work }) {
  const { random, checker } = world;
  const truth = checker.groundTruthOf(context.job.id);
  function* busy(ms) {
    for (let quarter = 1; quarter <= 4; quarter++) {
      yield ms / 4;
      const progress = { fraction: quarter / 4, scratchBytes: 0, status: "", stderrTail: "" };
      worker.emit(attempt, { kind: "progress", progress });
    }
  }

  yield random(200);
  if (world.isInjectingFaults && random(150) === 0) {
    truth.mayFail = true; // The job fails if no other worker is left.
    return failed("PATH_NOT_SHARED");
  }
  if (world.isInjectingFaults && work.kind !== "abort" && random(100) < truth.failurePercent) {
    checker.noteFault(context.job.id, work.kind, work.index ?? 0);
    return failed("PROGRAM_FAILED");
  }
  switch (work.kind) {
    case "plan":
      truth.isClaimed = true;
      return succeeded({ plan: truth.plan });
    case "command":
      checker.noteCommand(context.job, work.index);
      yield* busy(random(truth.taskMs));
      return succeeded({});
    case "map": {
      yield* busy(random(truth.taskMs));
      const digest = truth.isRandom ? random(3) : work.index;
      context.outputs.set(attempt, { digest, isCorrupt: world.isInjectingFaults && random(40) === 0 });
      truth.digests.set(attempt, digest);
      return succeeded({ mapOutput: { bytes: 1, digest, heaviest: [] }, files: [{ name: "side", size: 1 }] });
    }
    case "reduce": {
      const { read, damagedMap } = yield* fetchMapOutputs(world, worker, context, work.maps);
      if (damagedMap) return failed("FETCH_FAILED", { damagedMap });
      yield* busy(random(truth.taskMs));
      truth.readings.set(attempt, read);
      const inferred = truth.infersColumns ? inferFor(attempt, work, truth) : undefined;
      return succeeded({ files: [{ name: "part", size: 1 }], inferred });
    }
    case "commit":
      if (context.job.spec.kind === "java") yield* commitJob(world, worker, attempt, work);
      yield random(2000);
      if (!truth.isClaimed && !truth.isPublished) {
        truth.mayFail = true;
        return failed("OUTPUT_DAMAGED");
      }
      checker.checkCommit(context.job, work.winners);
      Object.assign(truth, { isClaimed: false, isPublished: true });
      yield random(500);
      return succeeded({});
    default:
      Object.assign(truth, { isClaimed: false, hasAborted: true });
      return succeeded({ wasPublished: truth.isPublished && work.winners !== null });
  }
}

/** Each reduce emits one of three columns. As a runner does, it reports its shape only if that adds something. */
function inferFor(attempt, { index, inference }, truth) {
  const observer = new ShapeObserver(index, [], true);
  observer.add({ [`column ${index % 3}`]: 1 });
  const given = inference?.shape;
  const shape = given ? mergeShapes(given, observer.shape) : observer.shape;
  const columns = inferColumns(shape, []);
  truth.columns.set(attempt, columns.map(({ name }) => name).join());
  return {
    shape: given && hashSchema(given) === hashSchema(shape) ? undefined : shape,
    digest: hashSchema(columns),
  };
}

/** Returns the digest of what it read of each map, or a map that it could not read. */
function* fetchMapOutputs({ workers, time, checker }, worker, { job, mapLocations }, maps) {
  const read = new Map();
  for (let stuckSince; ; yield POLL_MS) {
    let isStuck = false;
    for (const { index, attempt, worker: name } of mapLocations.outputs()) {
      if (read.has(index)) continue;
      const holder = workers.get(name);
      const isInReach = holder === worker || (holder.isReachable && worker.isReachable);
      const output = holder.jobs.get(job.id)?.outputs.get(attempt);
      if (isInReach && output && !output.isCorrupt) {
        read.set(index, output.digest);
        continue;
      }
      stuckSince ??= time.now;
      if (isInReach || time.now - stuckSince > FETCH_TIMEOUT_MS) {
        checker.noteFault(job.id, "map", taskIndexOf(attempt), attempt);
        return { damagedMap: attempt };
      }
      isStuck = true;
    }
    if (!isStuck) stuckSince = undefined;
    if (!isStuck && mapLocations.endedCount === maps) return { read };
  }
}
