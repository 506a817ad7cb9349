import { resolve } from "node:path";
import { checkParameters } from "../sdk/validate-job.ts";
import { loadBundle } from "../sdk/runtime/load-bundle.ts";
import { parameterRegistry } from "../sdk/parameters.ts";
import type { JobSpec } from "../model/spec.ts";
import { bundleJob } from "../sdk/bundler/bundle.ts";
import { buildTypeScriptSpec } from "../client/specs/typescript-spec.ts";
import type { TypeScriptJobOptions } from "../client/specs/typescript-options.ts";

/** Describes the job or the pipeline that a file exports, as `howdah run` does. This loads the file in this process. */
export async function typescriptJob(file: string, given: TypeScriptJobOptions = {}): Promise<JobSpec> {
  const options = { ...given, directory: resolve(given.directory ?? ".") };
  const source = resolve(options.directory, file);
  const parameters = Object.fromEntries(
    Object.entries(options.params ?? {}).map(([name, value]) => [name, String(value)]),
  );
  const { path, shipped } = await bundleJob(source);
  const exported = await loadBundle(path, parameters);
  const script = { source, shipped, parameters };
  try {
    let spec: JobSpec;
    if (exported?.kind === "pipeline") {
      const { buildPipelineSpec } = await import("./pipeline-spec.ts");
      spec = await buildPipelineSpec(exported, script, options);
    } else {
      spec = await buildTypeScriptSpec(exported, script, options);
    }
    checkParameters(parameters);
    return spec;
  } finally {
    parameterRegistry().values = {};
  }
}
