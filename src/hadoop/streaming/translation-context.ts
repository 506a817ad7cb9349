import type { StreamingArguments } from "./arguments.ts";
import type { HadoopProperties } from "../conf/properties.ts";

/** The inputs that every part of the translation from a streaming command line to a spec shares. */
export interface TranslationContext {
  args: StreamingArguments;
  properties: HadoopProperties;
  /** The folder from which the job is submitted. */
  directory: string;
  /** The paths of the jars of -libjars, relative to the task's folder. */
  classPath?: string[];
  warn: (text: string) => void;
}
