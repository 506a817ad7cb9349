// The *.anywhere.test.js files run twice: locally with `npm test`, and on two workers with `npm run test:cluster`.

import { afterAll, beforeAll, expect } from "vitest";
import { startCluster } from "./cluster.js";
import { sandbox } from "./sandbox.js";

export const IS_CLUSTER = process.env.TEST_PLACE === "cluster";

let cluster;
const disposers = [];
if (IS_CLUSTER) {
  beforeAll(async () => {
    cluster = await startCluster({ workers: 2, box: sandbox({}, "work", (end) => disposers.push(end)) });
  });
  afterAll(() => Promise.all(disposers.map((end) => end())));
}

/** Returns the source of a job, from the fields of its definition. */
export const job = (fields, prelude = "") =>
  `import * as howdah from "howdah"; const { csv, from, jsonLines, lines, parameter, parquet, tsv, wholeFiles } = howdah; ${prelude}
export default howdah.defineJob({ ${fields} });
`;

export const jobIdIn = (stderr) => /job_\d+_\d+/.exec(stderr)[0];

/** The words of the `howdah job VERB` that a failure suggests. */
export const suggested = (verb, stderr) => new RegExp(`: howdah (job ${verb} .*)`).exec(stderr)[1].split(" ");

/** Returns a sandbox whose jobs run locally or on the cluster, whichever is under test. */
export function anywhere(files) {
  const box = sandbox(files);
  Object.assign(box.env, cluster?.admin.env);
  /** Runs `job.ts` on `in`. */
  box.run = (...args) => box.howdah("run", "job.ts", "--input", "in", ...args);
  /** Runs `job.ts` on `in`, expects it to succeed, and returns its stdout. */
  box.result = async (...args) => {
    const { code, stdout, stderr } = await box.run(...args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  box.parts = (folder = "out") =>
    box
      .list(folder)
      .filter((name) => name.startsWith("part-"))
      .map((name) => box.read(`${folder}/${name}`));
  return box;
}
