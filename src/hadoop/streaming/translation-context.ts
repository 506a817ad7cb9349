import type { StreamingArguments } from "./arguments.ts";
import type { HadoopProperties } from "../conf/properties.ts";

/** What each part of the translation from Hadoop's terms works from. */
export interface TranslationContext {
  args: StreamingArguments;
  properties: HadoopProperties;
  /** Where the job is submitted from. */
  directory: string;
  /** The jars of -libjars, from the task's folder. */
  classPath?: string[];
  warn: (text: string) => void;
}
