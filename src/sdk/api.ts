// All that a job's own code gets from "howdah". It is bundled with that code, so it stays small.

export { csv, jsonLines, lines, parquet, tsv, wholeFiles } from "./formats.ts";
export { Decimal } from "../values/decimal.ts";
export { defineJob, from } from "./job.ts";
export { parameter } from "./parameters.ts";
export { definePipeline } from "./pipeline.ts";
