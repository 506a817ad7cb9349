import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { badOptionError } from "../../model/errors.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { INIT_HELP } from "../help.ts";
import { JOB_OPTIONS, parseOptions } from "../options/job-options.ts";
import { escapeControls, type Terminal } from "../output/terminal.ts";

const JOB_TEMPLATE = `import { defineJob, parameter, type Emit } from "howdah";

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
const SAMPLE_INPUT = "A howdah is a seat on the back of an elephant.\nThe elephant does the work.\n";

/** It changes no file that is there. */
export function runInitCommand(argv: string[], terminal: Terminal): number {
  const {
    values,
    positionals: [folder = ".", extra],
  } = parseOptions("init", argv, { help: JOB_OPTIONS.help });
  if (values.help) {
    process.stdout.write(INIT_HELP);
    return 0;
  }
  if (extra !== undefined) throw badOptionError("There are several folders.", "Give one, or none for this one.");
  const job = join(folder, "job.ts");
  if (existsSync(job)) throw badOptionError(`${job} already exists.`, "Give another folder: howdah init NAME");

  // Where Howdah is not one of the project's own packages, an editor has to be told where its types are.
  const paths = isHowdahInstalledFor(resolve(job)) ? undefined : { howdah: [packageFilePath("types/index.d.ts")] };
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
    "job.ts": JOB_TEMPLATE,
    "sample.txt": SAMPLE_INPUT,
    "tsconfig.json": `${JSON.stringify({ compilerOptions }, null, 2)}\n`,
  };
  const newFiles = Object.entries(files).filter(([name]) => !existsSync(join(folder, name)));
  mkdirSync(dirname(job), { recursive: true });
  for (const [name, text] of newFiles) writeFileSync(join(folder, name), text, { flag: "wx" });

  terminal.print(
    `Wrote ${newFiles.map(([name]) => escapeControls(join(folder, name))).join(", ")}. Try it:\n\n  howdah run ${escapeControls(job)} --input ${escapeControls(join(folder, "sample.txt"))}\n`,
  );
  if (paths && !newFiles.some(([name]) => name === "tsconfig.json"))
    terminal.warn(`For its types, install howdah here, or add "paths": ${JSON.stringify(paths)} to tsconfig.json.`);
  return 0;
}

function isHowdahInstalledFor(file: string): boolean {
  return createRequire(file)
    .resolve.paths("howdah")!
    .some((folder) => resolve(file).startsWith(dirname(folder)) && existsSync(join(folder, "howdah/package.json")));
}
