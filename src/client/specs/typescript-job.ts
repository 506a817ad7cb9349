import { resolve } from "node:path";
import { checkParameters } from "../../sdk/validate-job.ts";
import { loadBundle } from "../../sdk/runtime/load-bundle.ts";
import { parameterRegistry } from "../../sdk/parameters.ts";
import type { JobSpec } from "../../model/spec.ts";
import { bundleJob } from "../../sdk/bundler/bundle.ts";
import { buildTypeScriptSpec } from "./typescript-spec.ts";
import type { TypeScriptJobOptions } from "./typescript-options.ts";

/** Describes the job or the pipeline that a file exports, as `howdah run` does. Its modules are loaded in this process too. */
export async function typescriptJob(file: string, given: TypeScriptJobOptions = {}): Promise<JobSpec> {
  const options = { ...given, directory: resolve(given.directory ?? ".") };
  const source = resolve(options.directory, file);
  const parameters = Object.fromEntries(
    Object.entries(options.params ?? {}).map(([name, value]) => [name, String(value)]),
  );
  const { path, shipped } = await bundleJob(source);
  const [exported, script] = [await loadBundle(path, parameters), { source, shipped, parameters }];
  try {
    const spec =
      exported?.kind === "pipeline"
        ? await (await import("./pipeline-spec.ts")).buildPipelineSpec(exported, script, options)
        : await buildTypeScriptSpec(exported, script, options);
    checkParameters(parameters);
    return spec;
  } finally {
    parameterRegistry().values = {};
  }
}
