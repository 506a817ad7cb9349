import { expect, test } from "vitest";
import { JobSubmitter } from "../../src/client/cluster/submit.ts";
import { commandJob } from "../../src/client/specs/command-job.ts";
import { sandbox } from "../support/sandbox.js";

test("a file that a pipeline's steps ship is hashed and uploaded once", async () => {
  const box = sandbox();
  box.write({ data: "first" });
  const spec = await commandJob({ command: ["true"], files: ["data"], directory: box.dir });
  const steps = ["a", "b"].map((name) => ({ name, needs: [], spec }));
  const hashes = [];
  const uploads = [];
  const connection = {
    async json({ method, path, json: request }) {
      if (method === "PUT") return uploads.push(path);
      hashes.push(...request.spec.steps.map((step) => step.spec.files[0].staged.sha256));
      box.write({ data: `version ${hashes.length}` }); // Another reading would give another hash.
      if (uploads.length === 0) return { outcome: "needsFiles", missing: [hashes[0]] };
      return { outcome: "accepted", job: { id: "job_1_0001" } };
    },
  };
  const pipeline = { kind: "pipeline", files: [], steps, intermediate: null, result: null };

  await new JobSubmitter(connection, {}).submit(pipeline);
  expect([hashes.length, new Set(hashes).size]).toEqual([4, 1]);
  expect(uploads).toEqual([`/files/${hashes[0]}`]);
});
