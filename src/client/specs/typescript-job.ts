import { resolve } from "node:path";
import { checkParameters } from "../../sdk/checks.ts";
import { loadBundle } from "../../sdk/loading.ts";
import { registry } from "../../sdk/parameters.ts";
import type { JobSpec } from "../../model/spec.ts";
import { bundle } from "../../sdk/bundler/bundle.ts";
import { jobSpecOf } from "./job-spec.ts";
import type { TypeScriptJobOptions } from "./options.ts";

/** Describes the job or the pipeline that a file exports, as `howdah run` does. Its modules are loaded in this process too. */
export async function typescriptJob(file: string, given: TypeScriptJobOptions = {}): Promise<JobSpec> {
  const options = { ...given, directory: resolve(given.directory ?? ".") };
  const source = resolve(options.directory, file);
  const parameters = Object.fromEntries(
    Object.entries(options.params ?? {}).map(([name, value]) => [name, String(value)]),
  );
  const { path, shipped } = await bundle(source);
  const [exported, script] = [await loadBundle(path, parameters), { source, shipped, parameters }];
  try {
    const spec =
      exported?.kind === "pipeline"
        ? await (await import("./pipeline-spec.ts")).pipelineSpecOf(exported, script, options)
        : await jobSpecOf(exported, script, options);
    checkParameters(parameters);
    return spec;
  } finally {
    registry().values = {};
  }
}
