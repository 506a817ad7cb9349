import type { Counters } from "../../../../model/counters.ts";
import type { WritableTypes } from "../../../../model/record-formats.ts";
import type { StageSpec } from "../../../../model/spec.ts";
import { transformStage } from "../../../../records/pairs.ts";
import type { ProgramHost } from "../../../programs/run-program.ts";
import type { ProgramRole } from "../../../programs/find-program.ts";
import type { Stage } from "../../../../records/sources-and-sinks.ts";
import type { Wasm } from "../../../../records/wasm.ts";
import { aggregateStage } from "./aggregate-stage.ts";
import { createBuiltInTransform } from "./built-in-transforms.ts";
import { programStage } from "./program-stage.ts";

/**
 * Creates a mapper, combiner or reducer whose input has the given `types`. `counters` receives what a program reports.
 */
export function createStage(
  wasm: Wasm,
  stage: StageSpec,
  role: ProgramRole,
  types: WritableTypes,
  host: ProgramHost,
  counters: Counters,
): Stage {
  const onProgress = () => host.reporter.reportProgress();
  switch (stage.kind) {
    case "identity":
      return (input, output) => input(output);
    case "aggregate":
      return aggregateStage(wasm, role === "combiner" ? "partial" : "final", onProgress);
    case "program":
      return programStage(wasm, stage, role, types, host, counters);
    default:
      return transformStage(wasm, createBuiltInTransform(stage, types), `the ${role}'s output`, onProgress);
  }
}
