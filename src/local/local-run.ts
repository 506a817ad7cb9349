// A job on this machine, from its first line to its clean-up.

import { expiryNotice, temporaryKeysIn } from "../model/access.ts";
import type { JobDetails } from "../protocol/api.ts";
import { refusal } from "../model/errors.ts";
import { changedVariables, essenceOf, variableDigestsOf } from "../model/fingerprint.ts";
import type { AttemptId } from "../model/ids.ts";
import { shownNameOf } from "../model/secrets/redactor.ts";
import type { JobSpec } from "../model/spec.ts";
import { jobsOf, mapParts, partsOf, withOwnIntermediate } from "../model/steps.ts";
import { plural } from "../util/text.ts";
import { JobRecord } from "../tracker/job-record.ts";
import type { Parcel } from "../client/cluster/parcels.ts";
import { LocalCluster } from "./cluster.ts";
import { LocalHistory, type RunFacts } from "./history.ts";
import type { RunKey } from "./idempotency-keys.ts";
import type { RunRecord } from "./run-record.ts";
import { withStores } from "../client/stores.ts";
import { sayStepEnded, stdoutTimeOf, whenAborted, type Run, type RunEnd } from "../client/running/context.ts";
import { decideByKey } from "./repeats.ts";
import { OrderedOutput } from "../client/running/ordered-output.ts";

const MAX_ADMISSION_ROUNDS = 100;

export async function runLocally(given: Run): Promise<RunEnd | null> {
  const run = { ...given, spec: await mapParts(withOwnIntermediate(given.spec), withCheckedStores) };
  const { options, watcher, interrupted } = run;
  const history = new LocalHistory();
  const key = await keyOf(run);
  // A round ends without a result only if another process has just taken the key or rerun its job.
  for (let round = 0; round < MAX_ADMISSION_ROUNDS; round++) {
    const decision = await decideByKey(run.spec, key, history);
    if (decision.kind === "duplicate") {
      const { holder, latest } = decision;
      await reviewDuplicate(run, history, holder, latest);
      if (options.dryRun) {
        watcher.say(`This job is ${latest.id} already.`);
        return null;
      }
      watcher.say(`This job is ${latest.id} already, by its key. It is not run again.`);
      return { job: await history.wait(latest.id, { signal: interrupted }), steps: [], lacksOutput: false };
    }
    if (options.dryRun) {
      watcher.say("This job would run locally. Nothing was run.");
      return null;
    }
    const end = await runIfAdmitted({ ...run, spec: decision.spec }, history, key, decision.keyLink);
    if (end) return end;
  }
  throw refusal(
    "CONFLICT",
    "Other commands kept replacing the key's job.",
    "Run this one again when they have ended.",
  );
}

async function runIfAdmitted(
  run: Run,
  history: LocalHistory,
  key: RunKey | null,
  keyLink: string | null,
): Promise<RunEnd | null> {
  const cluster = await LocalCluster.start(run.options, [run.spec, ...partsOf(run.spec).map(({ spec }) => spec)]);
  try {
    const parts = jobsOf(run.spec, (spec) => cluster.prepare(history.newId(), spec));
    const jobs = parts.map(({ job }) => job);
    const record = new JobRecord(jobs.at(-1)!);
    const steps = new Map(parts.slice(0, -1).map(({ step, job }) => [step!, new JobRecord(job)]));
    const save = (each: JobRecord) =>
      history.save(each, { lock: cluster.scratch.lockPath, key: each === record ? key : null } satisfies RunFacts);
    for (const each of [...steps.values(), record]) save(each);
    return history.admit(jobs, keyLink) ? await follow(run, cluster, record, steps, save) : null;
  } finally {
    await cluster.close();
  }
}

async function withCheckedStores<Spec extends JobSpec>(given: Spec): Promise<Spec> {
  const spec = await withStores(given);
  if (spec.stores) await (await import("../client/store-check.ts")).checkStores(spec);
  return spec;
}

/** As on a cluster, a job whose shipped files have changed is another job. */
async function keyOf({ spec, options, interrupted }: Run): Promise<RunKey | null> {
  if (options.key === undefined) return null;
  const { packFiles } = await import("../client/cluster/parcels.ts");
  const parcels = new Map<string, Parcel>();
  return {
    text: options.key,
    retryFailed: options.retryFailed ?? false,
    essence: essenceOf(await mapParts(spec, (part) => packFiles(part, interrupted, parcels))),
    variables: variableDigestsOf(spec),
  };
}

async function reviewDuplicate(
  { spec, watcher }: Run,
  history: LocalHistory,
  { variables }: RunRecord,
  { id, state }: JobDetails,
): Promise<void> {
  const { checkOutputOfDuplicate, environmentNotice } = await import("../client/duplicates.ts");
  const changed = variables ? changedVariables(variables, variableDigestsOf(spec)) : [];
  if (changed.length > 0) watcher.warn(environmentNotice(id, changed));
  const output = state === "SUCCEEDED" && history.outputOf(id);
  if (output) await checkOutputOfDuplicate(id, output, spec.stores, (text) => watcher.warn(text));
}

async function follow(
  run: Run,
  cluster: LocalCluster,
  record: JobRecord,
  steps: Map<string, JobRecord>,
  save: LocalSave,
): Promise<RunEnd> {
  const { watcher } = run;
  const records = [...steps.values(), record];
  if (run.options.report !== undefined) for (const each of records) each.launched = [];
  const parts = [...steps, [null, record] as const].map(([name, each]) => ({
    name,
    record: each,
    ...start(run, cluster, each),
  }));
  const whole = parts.at(-1)!;
  watcher.say(
    `Running ${record.job.id} (${shownNameOf(record.job.spec)}) locally, on ${plural(cluster.slots, "slot")}.`,
  );
  watcher.submitted?.({ id: record.job.id, trackingUrl: "" });
  for (const { root, keys } of partsOf(run.spec).flatMap(({ spec }) => temporaryKeysIn(spec.stores)))
    whole.record.warn(expiryNotice(root, keys));
  whenAborted(run.interrupted, () => whole.kill());
  // Saved at once, whichever is being shown, so that a run which is killed next is known to have got that far.
  const ends = parts.map((part) => part.result.then(() => save(part.record)));
  for (const [index, part] of parts.entries()) {
    const stopProgress = watcher.showProgress(part.record.job.spec, () => part.record.status());
    const passing = part.passStdoutOn();
    passing.catch(() => whole.kill());
    const details = await ends[index]!;
    stopProgress();
    await passing.catch((error: unknown) => whole.result.then(() => Promise.reject(error)));
    sayStepEnded(watcher, part.name, details);
  }
  const details = await Promise.all(ends);
  return { job: details.pop()!, steps: details, lacksOutput: false, records };
}

type LocalSave = (record: JobRecord) => ReturnType<LocalHistory["save"]>;

/** Its stdout waits in files until it is its turn, so that the steps of a pipeline never mix theirs. */
function start({ watcher }: Run, cluster: LocalCluster, record: JobRecord) {
  const time = stdoutTimeOf(record.job.spec);
  const output = time && new OrderedOutput();
  const winners = new Map<number, AttemptId>();
  const job = cluster.submit(record, (event) => {
    if (event.kind === "warning") watcher.warn(event.text);
    else if (event.kind === "stderr") watcher.stderr(Buffer.from(event.bytes, "latin1"));
    else if (event.kind === "attemptFailed") watcher.attemptFailed?.(event.attempt, event.failure);
    else if (
      event.kind === "started" ||
      event.kind === "ended" ||
      event.task !== (record.reduces > 0 ? "reduce" : "map")
    )
      return;
    else if (time === "jobEnd") winners.set(event.index, event.attempt);
    else {
      if ((event.kind === "attemptStarted") === (time === "live"))
        output?.attemptStarted(event.index, cluster.stdoutOf(event.attempt));
      if (event.kind === "taskEnded") output?.taskEnded(event.index);
    }
  });
  void job.result.then(({ state }) => {
    if (state === "SUCCEEDED")
      for (const [index, attempt] of winners) output?.attemptStarted(index, cluster.stdoutOf(attempt));
    output?.jobEnded();
  });
  return { ...job, passStdoutOn: async () => output?.passOn((bytes) => watcher.stdout(bytes)) };
}
