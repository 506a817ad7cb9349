import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { badOption } from "../model/errors.ts";
import { packageFile } from "../system/package-files.ts";
import { INIT_HELP } from "./help.ts";
import { JOB_OPTIONS, parseOptions } from "./job-options.ts";
import { oneLine, type Terminal } from "./terminal.ts";

const JOB = `import { defineJob, parameter, type Emit } from "howdah";

const minLength = parameter("min-length", 1); // --param min-length=5

// Counts words. The keys are strings, and the values numbers.
export default defineJob({
  map(line, emit: Emit<string, number>) {
    for (const word of line.toLowerCase().split(/[^\\p{L}]+/u)) {
      if (word.length >= minLength.value) emit(word, 1);
    }
  },
  combine: (a, b) => a + b,
});
`;
const SAMPLE = "A howdah is a seat on the back of an elephant.\nThe elephant does the work.\n";

/** It changes no file that is there. */
export function init(words: string[], terminal: Terminal): number {
  const {
    values,
    positionals: [folder = ".", extra],
  } = parseOptions("init", words, { help: JOB_OPTIONS.help });
  if (values.help) {
    process.stdout.write(INIT_HELP);
    return 0;
  }
  if (extra !== undefined) throw badOption("There are several folders.", "Give one, or none for this one.");
  const job = join(folder, "job.ts");
  if (existsSync(job)) throw badOption(`${job} already exists.`, "Give another folder: howdah init NAME");

  // Where Howdah is not one of the project's own packages, an editor has to be told where its types are.
  const paths = isInstalledFor(resolve(job)) ? undefined : { howdah: [packageFile("types/index.d.ts")] };
  const compilerOptions = {
    strict: true,
    target: "es2023",
    module: "preserve",
    noEmit: true,
    allowImportingTsExtensions: true,
    skipLibCheck: true,
    paths,
  };
  const files = {
    "job.ts": JOB,
    "sample.txt": SAMPLE,
    "tsconfig.json": `${JSON.stringify({ compilerOptions }, null, 2)}\n`,
  };
  const fresh = Object.entries(files).filter(([name]) => !existsSync(join(folder, name)));
  mkdirSync(dirname(job), { recursive: true });
  for (const [name, text] of fresh) writeFileSync(join(folder, name), text, { flag: "wx" });

  terminal.print(
    `Wrote ${fresh.map(([name]) => oneLine(join(folder, name))).join(", ")}. Try it:\n\n  howdah run ${oneLine(job)} --input ${oneLine(join(folder, "sample.txt"))}\n`,
  );
  if (paths && !fresh.some(([name]) => name === "tsconfig.json"))
    terminal.warn(`For its types, install howdah here, or add "paths": ${JSON.stringify(paths)} to tsconfig.json.`);
  return 0;
}

function isInstalledFor(file: string): boolean {
  return createRequire(file)
    .resolve.paths("howdah")!
    .some((folder) => resolve(file).startsWith(dirname(folder)) && existsSync(join(folder, "howdah/package.json")));
}
