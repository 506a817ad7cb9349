// Questions about a job that each kind of job answers from its own fields. Every switch here is exhaustive, so a new
// kind fails to compile until it has an answer.

import { countArrayTasks } from "./array-indexes.ts";
import type { IndexRange, JobSpec } from "./spec.ts";

/** The files, folders and globs that the job's maps read. */
export function inputPatternsOf(spec: JobSpec): string[] {
  switch (spec.kind) {
    case "mapreduce":
      return spec.input.patterns;
    case "typescript":
      return Object.values(spec.inputs).flat();
    case "java":
      return spec.inputs;
    case "command":
    case "pipeline":
      return [];
  }
}

/** The number of tasks that the spec itself asks for. The plan may add maps, depending on the input. */
export function countDeclaredTasks(spec: JobSpec): number {
  switch (spec.kind) {
    case "mapreduce": {
      const { splitting } = spec.input;
      const wantedMaps = splitting.kind === "bytes" ? splitting.wantedMaps : null;
      return spec.reduces + (wantedMaps ?? 0);
    }
    case "typescript":
      return spec.reduces ?? 0;
    case "java":
      return spec.maps + spec.reduces;
    case "command":
      return countArrayTasks(spec.indexes);
    case "pipeline":
      return 0;
  }
}

/** The most maps or reduces of the job that may run at once. Infinity if the job sets no limit. */
export function maxRunningTasksOf(spec: JobSpec, task: "map" | "reduce"): number {
  switch (spec.kind) {
    case "mapreduce":
    case "typescript":
    case "java":
      return spec.tactics.maxRunning[task] ?? Infinity;
    case "command":
      return spec.maxRunning ?? Infinity;
    case "pipeline":
      return Infinity;
  }
}

/** Whether the job's tasks run in `submitDirectory` instead of a scratch folder. */
export function runsInSubmitDirectory(spec: JobSpec): boolean {
  switch (spec.kind) {
    case "command":
      return !spec.sandbox;
    case "java":
    case "mapreduce":
    case "typescript":
    case "pipeline":
      return false;
  }
}

/**
 * When a job's stdout can be passed on: as it is written, as each task ends, or once no task can be run again. Null
 * for a job that prints no result.
 */
export function stdoutTimingOf(spec: JobSpec): "live" | "taskEnd" | "jobEnd" | null {
  switch (spec.kind) {
    case "command":
      return spec.retries > 0 ? "taskEnd" : "live";
    case "typescript":
      return spec.output ? null : "jobEnd";
    case "java":
    case "mapreduce":
    case "pipeline":
      return null;
  }
}

/** Whether each map runs a program, which a debugger can be put in front of. */
export function mapsRunProgram(spec: JobSpec): boolean {
  switch (spec.kind) {
    case "command":
      return true;
    case "mapreduce":
      return spec.mapper.kind === "program";
    case "java":
    case "typescript":
    case "pipeline":
      return false;
  }
}

/** The indexes of an array. Null for any other job. */
export const arrayIndexesOf = (spec: JobSpec): IndexRange[] | null =>
  spec.kind === "command" ? spec.indexes : null;
