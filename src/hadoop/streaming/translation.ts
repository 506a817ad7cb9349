import type { StreamingArguments } from "./arguments.ts";
import type { Properties } from "../conf/properties.ts";

/** What each part of the translation from Hadoop's terms works from. */
export interface Translation {
  args: StreamingArguments;
  properties: Properties;
  /** Where the job is submitted from. */
  directory: string;
  /** The jars of -libjars, from the task's folder. */
  classPath?: string[];
  warn: (text: string) => void;
}
