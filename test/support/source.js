// Bundles and loads a module that the package does not export, to run it at full speed or with a bug planted in it.

import assert from "node:assert";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** For the libraries that are not modules. */
const REQUIRE = 'const require = (await import("node:module")).createRequire(import.meta.url);';

/** A planted bug must be found by the test's own checks, so the product's assertions are turned off. */
const NO_ASSERTIONS = "export const assert = () => {}; export const assertDefined = (value) => value;";

function planting({ file, right, wrong }) {
  const pieces = readFileSync(inProject(file), "utf8").split(right);
  assert.equal(pieces.length, 2, `${file} must have this once: ${right}`);
  const replacements = new Map([
    [inProject(file), pieces.join(wrong)],
    [inProject("src/util/assert.ts"), NO_ASSERTIONS],
  ]);
  const load = ({ path }) => (replacements.has(path) ? { contents: replacements.get(path), loader: "ts" } : null);
  return { name: "bug", setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) };
}

/** `bug` is `{ file, right, wrong }`: in that file, the text `wrong` replaces the text `right`. */
export async function importSource(path, bug) {
  const folder = mkdtempSync(join(tmpdir(), "source-"));
  const outfile = join(folder, "bundle.mjs");
  try {
    await build({
      entryPoints: [inProject(path)],
      outfile,
      bundle: true,
      format: "esm",
      platform: "node",
      banner: { js: REQUIRE },
      plugins: bug ? [planting(bug)] : [],
    });
    return await import(pathToFileURL(outfile).href);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
