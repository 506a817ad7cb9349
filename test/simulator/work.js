// What runners do, as generators: each yields the time that it takes next, and returns its outcome.

import { ShapeObserver } from "../../src/sdk/output/shape-observer.ts";
import { indexOf } from "../../src/model/ids.ts";
import { digestOf, inferColumns } from "../../src/model/columns/infer-columns.ts";
import { mergeShapes } from "../../src/model/columns/row-shape.ts";
import { WORKER_TIMEOUT_MS } from "./tracker.js";

const POLL_MS = 400;
const PATIENCE_MS = WORKER_TIMEOUT_MS + 5000;

const succeeded = (result) => ({ kind: "succeeded", result });
const failed = (code, more) => ({ kind: "failed", failure: { code, message: code, remedy: "", ...more } });

export function* perform(world, worker, site, { attempt, work }) {
  const { random, referee } = world;
  const truth = referee.truthOf(site.job.id);
  function* busy(ms) {
    for (let quarter = 1; quarter <= 4; quarter++) {
      yield ms / 4;
      const progress = { fraction: quarter / 4, scratchBytes: 0, status: "", stderrTail: "" };
      worker.tell(attempt, { kind: "progress", progress });
    }
  }

  yield random(200);
  if (world.isStormy && random(150) === 0) {
    truth.mayFail = true; // It does if no other worker is left.
    return failed("PATH_NOT_SHARED");
  }
  if (world.isStormy && work.kind !== "abort" && random(100) < truth.failurePercent) {
    referee.noteFault(site.job.id, work.kind, work.index ?? 0);
    return failed("PROGRAM_FAILED");
  }
  switch (work.kind) {
    case "plan":
      truth.isClaimed = true;
      return succeeded({ plan: truth.plan });
    case "command":
      referee.noteCommand(site.job, work.index);
      yield* busy(random(truth.taskMs));
      return succeeded({});
    case "map": {
      yield* busy(random(truth.taskMs));
      const digest = truth.isRandom ? random(3) : work.index;
      site.outputs.set(attempt, { digest, isCorrupt: world.isStormy && random(40) === 0 });
      truth.digests.set(attempt, digest);
      return succeeded({ mapOutput: { bytes: 1, digest, heaviest: [] }, files: [{ name: "side", size: 1 }] });
    }
    case "reduce": {
      const { read, damagedMap } = yield* gather(world, worker, site, work.maps);
      if (damagedMap) return failed("FETCH_FAILED", { damagedMap });
      yield* busy(random(truth.taskMs));
      truth.readings.set(attempt, read);
      const inferred = truth.infersColumns ? inferFor(attempt, work, truth) : undefined;
      return succeeded({ files: [{ name: "part", size: 1 }], inferred });
    }
    case "commit":
      yield random(2000);
      if (!truth.isClaimed && !truth.isPublished) {
        truth.mayFail = true;
        return failed("OUTPUT_DAMAGED");
      }
      referee.checkCommit(site.job, work.winners);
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
  return { shape: given && digestOf(given) === digestOf(shape) ? undefined : shape, digest: digestOf(columns) };
}

/** Returns the digest of what it read of each map, or a map that it could not read. */
function* gather({ workers, time, referee }, worker, { job, board }, maps) {
  const read = new Map();
  for (let stuckSince; ; yield POLL_MS) {
    let isStuck = false;
    for (const { index, attempt, worker: name } of board.outputs()) {
      if (read.has(index)) continue;
      const holder = workers.get(name);
      const isInReach = holder === worker || (holder.isReachable && worker.isReachable);
      const output = holder.jobs.get(job.id)?.outputs.get(attempt);
      if (isInReach && output && !output.isCorrupt) {
        read.set(index, output.digest);
      } else if (isInReach || time.now - (stuckSince ??= time.now) > PATIENCE_MS) {
        referee.noteFault(job.id, "map", indexOf(attempt), attempt);
        return { damagedMap: attempt };
      } else isStuck = true;
    }
    if (!isStuck) stuckSince = undefined;
    if (!isStuck && board.ended === maps) return { read };
  }
}
