// Bundles a job's file and everything that it imports into one module, which a runner can load on any machine.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { BuildFailure, Message, OutputFile } from "esbuild";
import { badJobError, HowdahError, systemErrorCode } from "../../model/errors.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { JOB_BUNDLE_NAME, type ShippedFile } from "../../model/spec.ts";
import { xdgFolder } from "../../system/user.ts";
import { withTransitiveDependencies, findNativePackages, type NpmPackage } from "./native-packages.ts";

/** A bundle is kept for as long as a local job's record, because `job rerun` and `job replay` may need it. */
const BUNDLE_RETENTION_MS = 30 * 86_400_000;
/** Defines `require` for the CommonJS packages in a bundle. */
const REQUIRE_BANNER =
  'import { createRequire as howdahRequire } from "node:module"; const require = howdahRequire(import.meta.url);';

export interface JobBundle {
  /** The path of the bundled module. */
  path: string;
  shipped: ShippedFile;
}

/**
 * Bundles a job and its imports into one module. A package with a native addon cannot be bundled, so it is shipped
 * beside the module, along with its dependencies.
 */
export async function bundleJob(source: string): Promise<JobBundle> {
  if (!fs.statSync(source, { throwIfNoEntry: false })?.isFile()) {
    throw new HowdahError("FILE_MISSING", `The job ${source} does not exist.`, {
      remedy: "Check its spelling. `howdah init` writes one to start from.",
    });
  }
  const native = new Map<string, NpmPackage>();
  // Each build may reveal native packages, which the next build leaves out.
  for (;;) {
    const { outputs, inputs, errors } = await build(source, [...native.keys()]);
    const found = findNativePackages(inputs).filter(({ name }) => !native.has(name));
    for (const each of found) native.set(each.name, each);
    if (found.length > 0) continue;
    if (errors.length > 0) throw buildFailedError(source, errors);
    const packages = withTransitiveDependencies([...native.values()]);
    const folder = saveBundle(outputs, packages);
    const path = join(folder, JOB_BUNDLE_NAME);
    return {
      path,
      shipped: {
        source: outputs.length + packages.length > 1 ? folder : path,
        name: JOB_BUNDLE_NAME,
        archive: null,
      },
    };
  }
}

async function build(
  source: string,
  external: string[],
): Promise<{ outputs: OutputFile[]; inputs: string[]; errors: Message[] }> {
  const folder = dirname(source);
  // These names keep the values that they have in the job's source file, wherever the bundle is loaded from.
  const sourceLocation = {
    "import.meta.url": pathToFileURL(source).href,
    "import.meta.filename": source,
    "import.meta.dirname": folder,
    __filename: source,
    __dirname: folder,
  };
  const esbuild = await import("esbuild");
  try {
    const { outputFiles, metafile } = await esbuild.build({
      entryPoints: [source],
      absWorkingDir: folder,
      outfile: JOB_BUNDLE_NAME,
      write: false,
      bundle: true,
      metafile: true,
      format: "esm",
      platform: "node",
      target: "node20",
      alias: { howdah: packageFilePath("lib/job-api.js") },
      external,
      loader: { ".node": "copy" },
      banner: { js: REQUIRE_BANNER },
      define: Object.fromEntries(
        Object.entries(sourceLocation).map(([name, value]) => [name, JSON.stringify(value)]),
      ),
      sourcemap: "inline",
      sourcesContent: false,
      sourceRoot: `${pathToFileURL(folder).href}/`,
      logLevel: "silent",
    });
    return {
      outputs: outputFiles,
      inputs: Object.keys(metafile.inputs).map((path) => resolve(folder, path)),
      errors: [],
    };
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    if (!errors) throw error;
    return {
      outputs: [],
      inputs: errors.flatMap(({ location }) => (location ? resolve(folder, location.file) : [])),
      errors,
    };
  }
}

function buildFailedError(source: string, [first, ...others]: Message[]): HowdahError {
  const { text, location } = first!;
  const place = location
    ? `${resolve(dirname(source), location.file)}:${location.line}:${location.column + 1}`
    : source;
  const missingExport = /^No matching export in ".*job-api.js" for import (.*)/.exec(text)?.[1];
  if (missingExport)
    return badJobError(
      `${place} imports ${missingExport} from "howdah", which a job's own code does not have.`,
      "Keep the job in a file of its own, and what submits or tests it in another.",
    );
  const more = others.length > 0 ? ` There are ${others.length} more.` : "";
  const remedy = text.startsWith("Could not resolve")
    ? "Check its spelling, and that it is installed: `npm install` in the job's folder."
    : "";
  return new HowdahError("BAD_JOB", `The job cannot be built: ${text}.${more}`, {
    remedy,
    stack: `at ${place}${location ? `\n${location.lineText.slice(0, 200)}` : ""}`,
  });
}

/** Saves a bundle in a folder that is named by its content, so that running a job twice ships it once. */
function saveBundle(outputs: OutputFile[], packages: NpmPackage[]): string {
  const hash = createHash("sha256").update(JSON.stringify(packages));
  for (const { contents } of outputs) hash.update(contents);
  const root = ensureBundlesFolder();
  const folder = join(root, hash.digest("hex").slice(0, 32));
  if (fs.existsSync(join(folder, JOB_BUNDLE_NAME))) {
    fs.utimesSync(folder, new Date(), new Date());
    return folder;
  }
  removeExpiredBundles(root);
  const draft = fs.mkdtempSync(join(root, "draft-"));
  for (const { path, contents } of outputs) fs.writeFileSync(join(draft, basename(path)), contents);
  for (const { name, folder: own } of packages)
    fs.cpSync(own, join(draft, "node_modules", name), { recursive: true, dereference: true });
  try {
    fs.renameSync(draft, folder);
  } catch (error) {
    fs.rmSync(draft, { recursive: true });
    if (systemErrorCode(error) !== "ENOTEMPTY") throw error; // Another process has just saved the same bundle.
  }
  return folder;
}

function removeExpiredBundles(root: string): void {
  for (const name of fs.readdirSync(root)) {
    const path = join(root, name);
    const lastUsedMs = fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (lastUsedMs < Date.now() - BUNDLE_RETENTION_MS) fs.rmSync(path, { recursive: true, force: true });
  }
}

function ensureBundlesFolder(): string {
  const folder = join(xdgFolder("cache"), "bundles");
  try {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    fs.accessSync(folder, fs.constants.W_OK);
    return folder;
  } catch {
    // The user has no writable home folder, as is common in containers.
    const temporary = fs.mkdtempSync(join(tmpdir(), "howdah-bundles-"));
    process.once("exit", () => fs.rmSync(temporary, { recursive: true, force: true }));
    return temporary;
  }
}
