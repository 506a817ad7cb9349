// Everything that a job's own code can import from "howdah". This module is bundled with each job, so keep it small.

export { csv, jsonLines, lines, parquet, tsv, wholeFiles } from "./formats.ts";
export { Decimal } from "../values/decimal.ts";
export { defineJob, from } from "./job.ts";
export { parameter } from "./parameters.ts";
export { definePipeline } from "./pipeline.ts";
