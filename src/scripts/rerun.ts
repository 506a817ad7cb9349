import { existsSync } from "node:fs";
import type { JobId } from "../model/ids.ts";
import { remainderOf, type History } from "../model/rerun.ts";
import { BUNDLE, type JobSpec } from "../model/spec.ts";
import { bundle } from "./bundle.ts";

/** What is left to do of a job that has ended, with its code and files as they are now. */
export function restOf(id: JobId, history: History): Promise<JobSpec> {
  return remainderOf(id, history, async (spec) => {
    if (spec.kind !== "typescript" || !existsSync(spec.script.source)) return spec;
    const { shipped } = await bundle(spec.script.source);
    return { ...spec, files: spec.files.map((file) => (file.name === BUNDLE ? shipped : file)) };
  });
}
