// Runs Python with pyarrow and DuckDB, which test/with-references.sh installs.

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { PROJECT } from "./sandbox.js";

const PRELUDE = `
import json, sys
import duckdb, pyarrow as pa, pyarrow.parquet as pq
db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("set enable_progress_bar = false")  # A slow query would draw it on stdout, before the answer.
given = json.load(sys.stdin)
def answer(value): print(json.dumps(value, default=str))
`;

/**
 * Runs a script in a sandbox's folder, and returns what it passes to `answer`. Beside that function it has `pa`, `pq`,
 * a DuckDB connection `db`, and `given`. It may import the modules in test/support/python.
 */
export async function referencePython(box, script, given = null) {
  const python = process.env.REFERENCE_PYTHON;
  if (!python)
    throw new Error("Run these tests with `npm run test:references`, which installs pyarrow and DuckDB.");
  const env = { ...process.env, PYTHONPATH: join(PROJECT, "test/support/python"), PYTHONDONTWRITEBYTECODE: "1" };
  const run = promisify(execFile)(python, ["-c", PRELUDE + script], { cwd: box.dir, env, maxBuffer: 2 ** 30 });
  // If Python ends before it reads, its own error says more than the broken pipe does.
  run.child.stdin.on("error", () => {}).end(JSON.stringify(given));
  const { stdout } = await run.catch((error) => {
    throw new Error(error.stderr || error.message);
  });
  return stdout === "" ? undefined : JSON.parse(stdout);
}
