import { OWN_PROCESS_MARKS } from "../../../system/processes/marks.ts";
import type { ProgramHostOptions } from "../../attempt/task-folder.ts";

export const HOST_OPTIONS: ProgramHostOptions = {
  hasOwnFolder: true,
  reporterProtocol: null,
  marks: OWN_PROCESS_MARKS,
};

/**
 * The scratch space that a job is expected to need. Maps write about as much as they read, and a merge holds some
 * twice.
 */
export const SCRATCH_BYTES_PER_INPUT_BYTE = 2;
