import type { Counters } from "../../../../model/counters.ts";
import type { RecordTypes } from "../../../../model/record-formats.ts";
import type { StageSpec } from "../../../../model/spec.ts";
import { transformStage } from "../../../../records/pairs.ts";
import type { ProgramHost } from "../../../programs/program.ts";
import type { Role } from "../../../programs/resolve.ts";
import type { Stage } from "../../../../records/streams.ts";
import type { Wasm } from "../../../../records/wasm.ts";
import { aggregateStage } from "./aggregate.ts";
import { libraryTransform } from "./library.ts";
import { programStage } from "./program-stage.ts";

/** `types` are those of its input. `counters` receives those that a program reports. */
export function createStage(
  wasm: Wasm,
  spec: StageSpec,
  role: Role,
  types: RecordTypes,
  host: ProgramHost,
  counters: Counters,
): Stage {
  const touch = () => host.reporter.touch();
  switch (spec.kind) {
    case "identity":
      return (input, output) => input(output);
    case "aggregate":
      return aggregateStage(wasm, role === "combiner" ? "partial" : "final", touch);
    case "program":
      return programStage(wasm, spec, role, types, host, counters);
    default:
      return transformStage(wasm, libraryTransform(spec, types), `the ${role}'s output`, touch);
  }
}
