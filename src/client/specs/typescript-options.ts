import type { CommonJobOptions } from "./common-options.ts";
import type { ShippedFile } from "../../model/spec.ts";

export interface TypeScriptJobOptions extends CommonJobOptions {
  /** Files, folders and globs. A job with several inputs takes them by name. */
  input?: string | string[] | Record<string, string | string[]>;
  /** A folder that does not exist yet. Without it, the result is the job's stdout. */
  output?: string;
  overwrite?: boolean;
  name?: string;
  params?: Record<string, string | number | boolean>;
  /** Overrides the job definition's `reducers`. */
  reducers?: number;
  /** Overrides the job definition's `maxBadRecords`. */
  maxBadRecords?: number;
  /** Reads only this many records of each input. */
  limit?: number;
  /** Roughly how much input each map task reads. */
  splitBytes?: number;
  /** How many times a task that fails is run again. The default is 3. */
  retries?: number;
  /** An attempt fails after this long without progress. The default is ten minutes, and 0 turns the timeout off. */
  timeoutMs?: number;
  /** Side files and archives, as for `commandJob`. */
  files?: string[];
  archives?: string[];
  /** The variables that the job finds in `process.env`, besides the few that every task gets. */
  environment?: Record<string, string>;
  /** The folder in which relative paths start. The default is this process's working folder. */
  directory?: string;
  onWarning?: (text: string) => void;
}

/** A TypeScript job's file, after it has been bundled and loaded. */
export interface LoadedScript {
  source: string;
  shipped: ShippedFile;
  parameters: Record<string, string>;
}
