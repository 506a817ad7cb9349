// Gives all part files the same columns when a job declares none. Each task writes with the columns of its own rows
// and of the tasks that ended before it. After the last task, those whose columns differ from the final ones run again.

import { badJobError, toFailure, type Failure } from "../model/errors.ts";
import { hashSchema, inferColumns } from "../model/columns/infer-columns.ts";
import { MAX_INFERRED_COLUMNS } from "../model/limits.ts";
import {
  countColumns,
  mergeShapes,
  type SchemaInferenceState,
  type SchemaInferenceResult,
  type InputSchema,
  type ValueShape,
} from "../model/columns/row-shape.ts";

/** A job whose functions give the same rows each time needs one round at most. */
const MAX_ROUNDS = 3;

export class OutputSchemaInference {
  input: InputSchema | undefined;
  #shape: ValueShape | undefined;
  #rounds = 0;

  get inference(): SchemaInferenceState | undefined {
    return this.input || this.#shape ? { input: this.input, shape: this.#shape } : undefined;
  }

  get hasRows(): boolean {
    return this.#shape !== undefined;
  }

  /** Merges in the row shape of a task that succeeded. This is idempotent. */
  add({ shape }: SchemaInferenceResult): void {
    if (!shape || (this.#shape && countColumns(this.#shape) > MAX_INFERRED_COLUMNS)) return;
    this.#shape = this.#shape ? mergeShapes(this.#shape, shape) : shape;
  }

  /** The indexes of the tasks that must run again, or why the job cannot succeed. `results` is by task index. */
  findStaleTasks(results: (SchemaInferenceResult | undefined)[]): number[] | Failure {
    if (!this.#shape) return [];
    let digest: string;
    try {
      digest = hashSchema(inferColumns(this.#shape, this.input?.fields ?? []));
    } catch (error) {
      return toFailure(error);
    }
    // A task with no rows has no digest. A task with no result at all ran under 0.1.0, which did not report columns.
    const isStale = (result: SchemaInferenceResult | undefined) => !result || (result.digest ?? digest) !== digest;
    const stale = [...results.keys()].filter((index) => isStale(results[index]));
    if (stale.length === 0) return stale;
    this.#rounds++;
    if (this.#rounds <= MAX_ROUNDS) return stale;
    return badJobError(
      `The output's parts still have different columns after ${MAX_ROUNDS} reruns, since the job emits other rows each time.`,
      "Give its output format `columns`.",
    ).failure;
  }
}
