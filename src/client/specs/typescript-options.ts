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
  /** These two win over the job's own. */
  reducers?: number;
  maxBadRecords?: number;
  /** Read only this many records of each input. */
  limit?: number;
  /** About how much each map reads. */
  splitBytes?: number;
  /** How often to run a task again if it fails. 3 by default. */
  retries?: number;
  /** A task fails after this long without getting on. Ten minutes by default, and never with 0. */
  timeoutMs?: number;
  /** Side files and archives, as for `commandJob`. */
  files?: string[];
  archives?: string[];
  /** What the job finds in `process.env`, beside the little that every task gets. */
  environment?: Record<string, string>;
  /** Where relative paths start. This process's folder by default. */
  directory?: string;
  onWarning?: (text: string) => void;
}

/** A job's file, built and loaded. */
export interface LoadedScript {
  source: string;
  shipped: ShippedFile;
  parameters: Record<string, string>;
}
