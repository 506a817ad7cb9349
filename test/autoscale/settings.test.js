import { expect, test } from "vitest";
import { parseSettings } from "../../src/server/config/parse.ts";

const LEAST = "version: 1\nqueues:\n  default:\n";
const withPool = (fields, name = "batch") => `${LEAST}pools:\n  ${name}:\n    ${fields.join("\n    ")}\n`;
const SLURM = ["kind: slurm", "maxWorkers: 2"];

test("Slurm's own way to write a time, a numbered account and a lone command are understood", () => {
  const text = withPool([...SLURM, "timeLimit: 1-02:30:00", "account: 4711", "setup: module load python"]);
  expect(parseSettings(text, "f").pools.get("batch")).toMatchObject({
    timeLimit: 26.5 * 3_600_000,
    account: "4711",
    setup: ["module load python"],
  });
});

test.for([
  [withPool(SLURM, "Batch"), 5, "a pool's name must be"],
  [withPool(["kind: pbs"]), 6, "slurm or kubernetes"],
  [withPool(["kind: kubernetes", "maxWorkers: 2"]), 5, "must name an image"],
  [withPool([...SLURM, "minWorkers: 3"]), 8, "must not be more than"],
  [withPool([...SLURM, "timeLimit: 4:00"]), 8, "HH:MM:SS"],
  [withPool([...SLURM, "timeLimit: 1h", "drainBefore: 1h"]), 9, "shorter than the time limit"],
  [withPool([...SLURM, "sbatch: [--array=1-9]"]), 8, "cannot be given"],
  [withPool([...SLURM, "sbatch: [script.sh]"]), 8, "one long option"],
  [withPool([...SLURM, "scratch: local"]), 8, "absolute path"],
  [withPool([...SLURM, "partiton: short"]), 8, "pools.batch.partiton is not a setting"],
])("%j is refused at line %i", ([text, line, problem]) => {
  expect(() => parseSettings(text, "f.yaml")).toThrow(`f.yaml, line ${line}: `);
  expect(() => parseSettings(text, "f.yaml")).toThrow(problem);
});

test("the command line adds to the file's pool of the same name, and wins", () => {
  const text = withPool([...SLURM, "partition: short"], "slurm");
  const { pools } = parseSettings(text, "f", [], { kind: "slurm", maxWorkers: 20 });
  expect(pools.get("slurm")).toMatchObject({ maxWorkers: 20, partition: "short" });
});

test.for([
  [{ kind: "slurm" }, "--pool slurm needs --max-workers."],
  [{ kind: "kubernetes", maxWorkers: 1 }, "--pool kubernetes needs --image."],
  [{ kind: "slurm", maxWorkers: 1, image: "howdah" }, "--image is not an option of --pool slurm."],
  [{ kind: "slurm", maxWorkers: 1, idleFor: "5" }, "--idle-for must be a duration"],
])("the options %j are refused by their own names", ([options, problem]) => {
  expect(() => parseSettings(LEAST, "f", [], options)).toThrow(problem);
});
