import { HowdahError } from "./errors.ts";

/** Values travel as decimal text, because they are 64-bit integers and JSON's numbers are not. */
export type CounterList = [group: string, name: string, value: string][];

type CounterName = readonly [group: string, name: string];

const FRAMEWORK_GROUP = "Map-Reduce Framework";
const JOB_GROUP = "Job Counters";
/** The group of the counters that a TypeScript job's own code adds to. */
export const USER_COUNTER_GROUP = "The Job's Own";

/** Hadoop's display names, which tools read. */
export const COUNTER = {
  launchedMaps: [JOB_GROUP, "Launched map tasks"],
  launchedReduces: [JOB_GROUP, "Launched reduce tasks"],
  failedMaps: [JOB_GROUP, "Failed map tasks"],
  failedReduces: [JOB_GROUP, "Failed reduce tasks"],
  killedMaps: [JOB_GROUP, "Killed map tasks"],
  killedReduces: [JOB_GROUP, "Killed reduce tasks"],
  speculativeMaps: [JOB_GROUP, "Speculative map tasks"],
  speculativeReduces: [JOB_GROUP, "Speculative reduce tasks"],
  hostMaps: [JOB_GROUP, "Data-local map tasks"],
  rackMaps: [JOB_GROUP, "Rack-local map tasks"],
  elsewhereMaps: [JOB_GROUP, "Other local map tasks"],
  mapMs: [JOB_GROUP, "Total time spent by all map tasks (ms)"],
  reduceMs: [JOB_GROUP, "Total time spent by all reduce tasks (ms)"],
  mapInputRecords: [FRAMEWORK_GROUP, "Map input records"],
  skippedLines: [FRAMEWORK_GROUP, "Map input lines skipped as too long"],
  skippedCsvLines: [FRAMEWORK_GROUP, "CSV lines skipped as not data"],
  badRecords: [FRAMEWORK_GROUP, "Bad records set aside"],
  mapOutputRecords: [FRAMEWORK_GROUP, "Map output records"],
  mapOutputBytes: [FRAMEWORK_GROUP, "Map output bytes"],
  materializedBytes: [FRAMEWORK_GROUP, "Map output materialized bytes"],
  combineInputRecords: [FRAMEWORK_GROUP, "Combine input records"],
  combineOutputRecords: [FRAMEWORK_GROUP, "Combine output records"],
  reduceInputGroups: [FRAMEWORK_GROUP, "Reduce input groups"],
  shuffleBytes: [FRAMEWORK_GROUP, "Reduce shuffle bytes"],
  reduceInputRecords: [FRAMEWORK_GROUP, "Reduce input records"],
  reduceOutputRecords: [FRAMEWORK_GROUP, "Reduce output records"],
  spilledRecords: [FRAMEWORK_GROUP, "Spilled Records"],
  compressedSpills: [FRAMEWORK_GROUP, "Spills compressed for lack of room"],
  bytesRead: ["File Input Format Counters", "Bytes Read"],
  bytesWritten: ["File Output Format Counters", "Bytes Written"],
  escapedFormulas: ["File Output Format Counters", "Formulas escaped"],
} as const satisfies Record<string, CounterName>;

const BUILT_IN_COUNTERS: readonly CounterName[] = Object.values(COUNTER);

/** Howdah's own counters come first, in the order of `COUNTER`. */
function displayRank(group: string, name: string): number {
  const index = BUILT_IN_COUNTERS.findIndex((counter) => counter[0] === group && counter[1] === name);
  return index < 0 ? BUILT_IN_COUNTERS.length : index;
}

/** Howdah's own groups come first, in the order of `COUNTER`. */
function groupRank(group: string): number {
  const index = BUILT_IN_COUNTERS.findIndex((counter) => counter[0] === group);
  return index < 0 ? BUILT_IN_COUNTERS.length : index;
}

const isBuiltIn = (group: string, name: string) => displayRank(group, name) < BUILT_IN_COUNTERS.length;

const compareText = (a: string, b: string) => Number(a > b) - Number(a < b);

/** A counter that is not in the list has the value 0. */
export const getCounterValue = (list: CounterList, [group, name]: CounterName): number =>
  Number(list.find((counter) => counter[0] === group && counter[1] === name)?.[2] ?? 0);

export class Counters {
  readonly #groups = new Map<string, Map<string, bigint>>();
  #userCounterCount = 0;

  /** The number of distinct user counters that there would be after adding `list`. */
  countUserCountersWith(list: CounterList): number {
    const added = list.filter(([group, name]) => !this.#groups.get(group)?.has(name) && !isBuiltIn(group, name));
    return this.#userCounterCount + added.length;
  }

  add([group, name]: CounterName, amount: number | bigint): void {
    let values = this.#groups.get(group);
    if (!values) {
      values = new Map();
      this.#groups.set(group, values);
    }
    const value = values.get(name);
    if (value === undefined && !isBuiltIn(group, name)) this.#userCounterCount++;
    values.set(name, (value ?? 0n) + BigInt(amount));
  }

  get([group, name]: CounterName): number {
    return Number(this.#groups.get(group)?.get(name) ?? 0);
  }

  addAll(list: CounterList): void {
    for (const [group, name, value] of list) this.add([group, name], BigInt(value));
  }

  subtractAll(list: CounterList): void {
    for (const [group, name, value] of list) this.add([group, name], -BigInt(value));
  }

  toList(): CounterList {
    const list: CounterList = [];
    for (const [group, values] of this.#groups) {
      for (const [name, value] of values) list.push([group, name, String(value)]);
    }
    return list;
  }

  /** The counters in display order, with each group's counters together. */
  toSortedList(): CounterList {
    return this.toList().toSorted(
      ([groupA, nameA], [groupB, nameB]) =>
        groupRank(groupA) - groupRank(groupB) ||
        compareText(groupA, groupB) ||
        displayRank(groupA, nameA) - displayRank(groupB, nameB) ||
        compareText(nameA, nameB),
    );
  }
}

export function tooManyCountersError(limit: number): HowdahError {
  return new HowdahError("TOO_MANY_COUNTERS", `The job made more than its limit of ${limit} different counters.`, {
    remedy: "Counter names should come from a small fixed set, never from the data.",
  });
}

export function tooManyBadRecordsError(limit: number): HowdahError {
  return new HowdahError("BAD_RECORD", `The job has more bad records than the ${limit} that it allows.`, {
    remedy: "Run it with --max-bad-records 0 to see the first, or allow more.",
  });
}
