import type { MapReduceSpec } from "../../../model/spec.ts";
import type { ProgramHostOptions } from "../../attempt/task-folder.ts";

export function streamingHostOptions({ reporterPrefix, maxUserCounters }: MapReduceSpec): ProgramHostOptions {
  return {
    hasOwnFolder: true,
    reporterProtocol: { prefix: reporterPrefix, maxCounters: maxUserCounters },
    // The job's programs descend from the launcher. The runner's own children are compressors, which must not be
    // killed.
    marks: [],
  };
}
