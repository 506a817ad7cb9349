import { expect, test } from "vitest";
import { importSource } from "../support/source.js";

const SIMULATOR = "test/simulator/simulate.js";
const SEEDS = 400;
const JAVA_SEEDS = 150;
const { simulate } = await importSource(SIMULATOR);

test(`through ${SEEDS} storms of faults, nothing is over-committed, a task has one winner, and every job ends`, () => {
  const states = Array.from({ length: SEEDS }, (_, seed) => simulate(seed))
    .flat()
    .map((line) => line.split(" ")[1]);
  expect(new Set(states)).toEqual(new Set(["SUCCEEDED", "FAILED", "KILLED"]));
  expect(states.filter((state) => state === "SUCCEEDED").length).toBeGreaterThan(states.length / 2);
});

test(`through ${JAVA_SEEDS} storms, a Java job's own committer commits exactly the winning attempts`, () => {
  const ends = Array.from({ length: JAVA_SEEDS }, (_, seed) => simulate(seed, "java")).flat();
  expect(ends.filter((line) => line.includes("SUCCEEDED")).length).toBeGreaterThan(ends.length / 2);
});

test("a seed replays its run", () => {
  const seed = Number(process.env.SEED ?? 7);
  const kind = process.env.KIND;
  expect(simulate(seed, kind)).toEqual(simulate(seed, kind));
  expect(simulate(seed, kind)).not.toEqual(simulate(seed + 1, kind));
});

const JOB = "src/scheduler/scheduled-job.ts";
const TRACKER = "src/tracker/tracker.ts";
const GRANTS = "src/tracker/commit-grants.ts";

test.for([
  [
    "placement ignores what is in use",
    /over-committed/,
    "src/scheduler/placement.ts",
    "(worker, demand) => worker.free.canFit(demand) }",
    "() => true }",
  ],
  ["the loser of a race is not stopped", /two winners/, JOB, "this.requestKill(sibling);", ";"],
  [
    "a rerun map's other output goes unnoticed",
    /lost or doubled/,
    JOB,
    "if (Number.isNaN(earlier) || earlier === digest) return;",
    "return;",
  ],
  [
    "a restart forgets what maps wrote",
    /lost or doubled/,
    JOB,
    "else if (digest !== undefined) this.#mapDigests[index] = digest;",
    "",
  ],
  [
    "reduces never give way to a map",
    /never ends/,
    "src/scheduler/scheduler.ts",
    "if (reduce) schedulable.job.requestKill(reduce);",
    "",
  ],
  [
    "a killed attempt is charged",
    /no fault of its own/,
    JOB,
    'if (isKillRequested || outcome.kind === "killed") {',
    'if (!isKillRequested && outcome.kind === "killed") this.#fail(attempt, { retry: true }); else if (isKillRequested) {',
  ],
  [
    "a launch does not wait for the disk",
    /before it was stored/,
    "src/tracker/worker-channel.ts",
    "this.#journal.whenDurable(() => send(command))",
    "send(command)",
  ],
  [
    "a launch that was lost is waited for",
    /never ends/,
    TRACKER,
    "if (!held.has(attempt.id)) this.#attemptEnded(attempt, KILLED);",
    ";",
  ],
  [
    "a lost worker's command runs again",
    /ran twice/,
    TRACKER,
    "if (!this.#isLiveCommandAttempt(attempt)) this.#endUnreported",
    "if (true) this.#endUnreported",
  ],
  [
    "a restart forgets the columns of the parts so far",
    /other columns/,
    "src/tracker/job-record.ts",
    'if (state === "won" || state === "obsolete") this.#outputSchema',
    "if (false) this.#outputSchema",
  ],
  ["a kill undoes a complete commit", /disagree/, JOB, " || outcome.wasPublished === true", ""],
])("it notices when %s", async ([, complaint, file, right, wrong]) => {
  const buggy = await importSource(SIMULATOR, { file, right, wrong });
  expect(() => {
    for (let seed = 0; seed < SEEDS; seed++) buggy.simulate(seed);
  }).toThrow(complaint);
});

test.for([
  [
    "a grant is not stored",
    /grant was sent before/,
    TRACKER,
    "commitGrants.add(attempt);\n      this.#journal.attemptChanged(attempt);",
    "commitGrants.add(attempt);",
  ],
  [
    "a restart forgets the grants",
    /commit at once|not the winners'|unawares/,
    "src/tracker/job-record.ts",
    "if (attempt.hasCommitGrant) this.commitGrants.add(attempt);",
    "",
  ],
  [
    "an attempt commits without having aborted an earlier holder",
    /not the winners'/,
    GRANTS,
    'hasAbortedAll ? "grant" : "restart"',
    '"grant"',
  ],
  [
    "a dead attempt's commit is left in place",
    /not the winners'/,
    GRANTS,
    '!holders.some(({ state }) => state === "won")',
    "false",
  ],
])("in Java jobs, it notices when %s", async ([, complaint, file, right, wrong]) => {
  const buggy = await importSource(SIMULATOR, { file, right, wrong });
  expect(() => {
    for (let seed = 0; seed < JAVA_SEEDS; seed++) buggy.simulate(seed, "java");
  }).toThrow(complaint);
});
