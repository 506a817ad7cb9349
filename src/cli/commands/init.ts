import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { badOptionError } from "../../model/errors.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { escapeControls } from "../../terminal/terminal.ts";
import { defineCommand } from "../parser/command.ts";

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
const COMPILER_OPTIONS = {
  strict: true,
  target: "es2023",
  module: "preserve",
  noEmit: true,
  allowImportingTsExtensions: true,
  skipLibCheck: true,
};

export const init = defineCommand({
  summary: "Writes a TypeScript job to start from.",
  description:
    "It writes `job.ts`, a sample input, and a `tsconfig.json` with which an editor finds Howdah's types. It changes no existing file.",
  operands: { folder: { value: "DIR", description: "The folder to write in.", default: "the current folder" } },
  operandCountError: () => badOptionError("There are several folders.", "Give one, or none for this one."),

  run({ folder = "." }, { terminal }) {
    const job = join(folder, "job.ts");
    if (existsSync(job)) throw badOptionError(`${job} already exists.`, "Give another folder: howdah init NAME");

    // If Howdah is not one of the project's own packages, an editor has to be told where its types are.
    const paths = isHowdahInstalledFor(resolve(job))
      ? undefined
      : { howdah: [packageFilePath("types/index.d.ts")] };
    const files = {
      "job.ts": JOB_TEMPLATE,
      "sample.txt": SAMPLE_INPUT,
      "tsconfig.json": `${JSON.stringify({ compilerOptions: { ...COMPILER_OPTIONS, paths } }, null, 2)}\n`,
    };
    const newFiles = Object.entries(files).filter(([name]) => !existsSync(join(folder, name)));
    mkdirSync(dirname(job), { recursive: true });
    for (const [name, text] of newFiles) writeFileSync(join(folder, name), text, { flag: "wx" });

    const shownPath = (name: string) => escapeControls(join(folder, name));
    const written = newFiles.map(([name]) => shownPath(name)).join(", ");
    terminal.print(
      `Wrote ${written}. Try it:\n\n  howdah run ${shownPath("job.ts")} --input ${shownPath("sample.txt")}\n`,
    );
    if (paths && !newFiles.some(([name]) => name === "tsconfig.json"))
      terminal.warn(
        `For its types, install howdah here, or add "paths": ${JSON.stringify(paths)} to tsconfig.json.`,
      );
  },
});

/** Looks only in the `node_modules` folders above the file, because an editor ignores Node's global folders. */
function isHowdahInstalledFor(file: string): boolean {
  const searchedFolders = createRequire(file).resolve.paths("howdah") ?? [];
  return searchedFolders.some(
    (folder) => file.startsWith(dirname(folder)) && existsSync(join(folder, "howdah/package.json")),
  );
}
