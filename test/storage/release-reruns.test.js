// What the rerun of an array asks of its output, when the first release ran the array and kept no record.

import { expect, test } from "vitest";
import { buildRemainingSpec } from "../../src/model/resubmission/rerun.ts";
import { ownedOutputOf } from "../../src/model/pipeline-steps.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { sandbox } from "../support/sandbox.js";

const range = (first, last) => [{ first, last, step: 1 }];

/** Starts the rerun of indexes 1 to 3, as the release's tracker stored them: with a nonce, and without a record. */
async function startRerun(box, unfinished) {
  const output = { path: box.path("out"), overwrite: false, successMarker: true };
  const spec = { kind: "command", after: [], indexes: range(1, 3), output };
  const history = {
    get: (id) => ({ id, kind: spec.kind, state: "FAILED", failures: [] }),
    rerunSpec: async () => ({ spec, nonce: "stored", unfinished }),
  };
  const rerun = await buildRemainingSpec("job_1_0001", history, { revise: (same) => same });
  await fileStore.claim(output.path, "rerun").acquire({ ...rerun.output, protectedPaths: [] });
  return rerun;
}

test("it needs some files only if some indexes had succeeded", async () => {
  await expect(startRerun(sandbox({ "out/1": "" }), range(2, 3))).resolves.toMatchObject({ indexes: range(2, 3) });
  await expect(startRerun(sandbox(), range(2, 3))).rejects.toThrow("it has been removed");
  await expect(startRerun(sandbox(), range(1, 3))).resolves.toMatchObject({ indexes: range(1, 3) });
  await expect(startRerun(sandbox({ "out/_SUCCESS": "" }), range(1, 3))).rejects.toThrow(
    "another job has written it",
  );
});

test("a later step does not expect the record to list all of its files", async () => {
  const spec = await startRerun(sandbox({ "out/1": "" }), range(2, 3));
  expect(ownedOutputOf({ spec, nonce: "rerun" }).jobs).toEqual([]);
});
