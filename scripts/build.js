// Builds dist/, first installing the tools if they are missing. Does nothing when dist/ is up to date.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { addCodeCaches } from "./code-cache.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

/** Every job waits for these programs to start, and Node starts one CommonJS file faster than anything else. */
const PROGRAMS = {
  howdah: "src/cli/main.ts",
  runner: "src/runner/main.ts",
  launcher: "src/worker/launcher/main.ts",
  fetcher: "src/cache/fetcher/main.ts",
  packer: "src/shuffle/server/packer/main.ts",
};
/** These entry points become ES modules, cut into chunks that are loaded on demand. */
const LIBRARIES = {
  index: "src/index.ts",
  commands: "src/cli/program.ts",
  hadoop: "src/hadoop/commands/program.ts",
};
/** Holds, for each build step, the digest of the sources from which it last ran. */
const STAMPS = "node_modules/.cache/howdah";
/**
 * Only libraries with native code are `dependencies`. The others are bundled, which is why they are `devDependencies`.
 */
const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));

function installTools() {
  const isInstalled = ([name, version]) => {
    const manifest = join("node_modules", name, "package.json");
    return existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version;
  };
  if (Object.entries({ ...dependencies, ...devDependencies }).every(isInstalled)) return;
  // During `npm install -g` from git, npm passes its global mode down to this inner install.
  const flags = ["--global=false", "--prefix", ".", "--include=dev", "--ignore-scripts"];
  execFileSync("npm", ["ci", ...flags], { stdio: ["ignore", process.stderr, process.stderr] });
}

/** Runs a step unless its product exists and was made from these very sources. */
async function make(product, sourceFolders, step) {
  const sources = [sourceFolders]
    .flat()
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)));
  const hash = createHash("sha256");
  const scripts = ["scripts/build.js", "scripts/code-cache.js", "scripts/prune-types.js"];
  for (const path of ["package.json", ...scripts, ...sources.toSorted()]) {
    if (statSync(path).isFile()) hash.update(path).update(readFileSync(path));
  }
  const digest = hash.digest("hex");
  const stamp = join(STAMPS, step.name);
  if (existsSync(product) && existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  rmSync(product, { recursive: true, force: true });
  await step();
  mkdirSync(STAMPS, { recursive: true });
  writeFileSync(stamp, digest);
}

async function compileKernels() {
  const { main: compile } = await import("assemblyscript/asc");
  const options = "-O3 --noAssert --debug --enable simd --runtime stub --importMemory --use abort=".split(" ");
  const { error } = await compile(["src/kernels/index.ts", "--outFile", "dist/kernels.wasm", ...options], {
    stderr: process.stderr,
    readFile: (path) =>
      existsSync(path) ? readFileSync(path, "utf8").replace(/^\/\/ @inline$/gm, "@inline") : null,
  });
  if (error) throw error;
}

const COMMON = {
  bundle: true,
  platform: "node",
  target: "node20",
  external: [...Object.keys(dependencies), "pg-native"],
  metafile: true,
};

async function bundleVendors() {
  const { build } = await import("esbuild");
  const result = await build({
    ...COMMON,
    entryPoints: ["src/vendor/*.ts"],
    outdir: "dist/vendor",
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    mainFields: ["module", "main"],
    minifyWhitespace: true,
  });
  writeFileSync("dist/vendor/THIRD-PARTY-LICENSES.txt", licensesOf(Object.keys(result.metafile.inputs)));
}

async function bundle() {
  const { build } = await import("esbuild");
  const vendorsApart = {
    name: "vendors-apart",
    setup: (plugin) =>
      plugin.onResolve({ filter: /\/vendor\/[\w-]+\.ts$/ }, ({ path }) => ({
        path: `../vendor/${basename(path, ".ts")}.cjs`,
        external: true,
      })),
  };
  const common = { ...COMMON, plugins: [vendorsApart] };
  const commandsApart = {
    name: "commands-apart",
    setup: (plugin) =>
      plugin.onResolve({ filter: /\/program\.ts$/ }, ({ path, resolveDir }) => {
        const name = Object.keys(LIBRARIES).find((key) => resolve(LIBRARIES[key]) === resolve(resolveDir, path));
        return name && { path: `../lib/${name}.js`, external: true };
      }),
  };
  rmSync("dist/lib", { recursive: true, force: true });
  const results = await Promise.all([
    build({
      ...common,
      entryPoints: PROGRAMS,
      outdir: "dist/bin",
      format: "cjs",
      minifyWhitespace: true,
      lineLimit: 120,
      define: { "import.meta.url": "importMetaUrl" },
      banner: { js: '"use strict"; const importMetaUrl = require("node:url").pathToFileURL(__filename).href;' },
      plugins: [commandsApart, vendorsApart],
    }),
    // The job API is bundled again with each job, so it stands alone.
    build({ ...common, entryPoints: { "job-api": "src/sdk/api.ts" }, outdir: "dist/lib", format: "esm" }),
    build({
      ...common,
      entryPoints: LIBRARIES,
      outdir: "dist/lib",
      format: "esm",
      splitting: true,
      // Bundled CommonJS packages call `require` for Node's own modules. The alias avoids a clash with the sources.
      banner: {
        js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
      },
    }),
  ]);
  // The zstd encoder looks for its WebAssembly beside the bundle that it is in.
  writeFileSync("dist/bin/zstd.wasm", readFileSync("node_modules/@bokuweb/zstd-wasm/dist/common/zstd.wasm"));
  writeFileSync("dist/bin/package.json", '{ "type": "commonjs" }\n');
  addCodeCaches("dist/bin", ["howdah", "runner", "fetcher"]);
  writeFileSync(
    "dist/THIRD-PARTY-LICENSES.txt",
    licensesOf(results.flatMap(({ metafile }) => Object.keys(metafile.inputs))),
  );
}

/** Bundles the web page as one script and one style sheet, which the tracker and `--report` put inside one document. */
async function bundlePage() {
  const [{ build }, { default: react }] = await Promise.all([import("vite"), import("@vitejs/plugin-react")]);
  const { output } = await build({
    configFile: false,
    envDir: false,
    publicDir: false,
    logLevel: "warn",
    plugins: [react()],
    // Otherwise a test runner's NODE_ENV would choose React's build for development.
    define: { "process.env.NODE_ENV": '"production"' },
    oxc: { jsx: { development: false } },
    build: {
      outDir: "dist/web",
      cssCodeSplit: false,
      modulePreload: false,
      rolldownOptions: {
        input: "web/main.tsx",
        output: { format: "iife", entryFileNames: "page.js", assetFileNames: "page[extname]" },
      },
    },
  });
  writeFileSync("dist/web/THIRD-PARTY-LICENSES.txt", licensesOf(output[0].moduleIds));
}

async function declareTypes() {
  const options =
    "--declaration --emitDeclarationOnly --noCheck --stripInternal --allowImportingTsExtensions --ignoreConfig";
  const places = "--module nodenext --types node --rootDir src --outDir dist/types src/index.ts";
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...`${options} ${places}`.split(" ")], {
    stdio: ["ignore", process.stderr, process.stderr],
  });
  const { pruneTypes } = await import("./prune-types.js");
  pruneTypes("dist/types");
}

/** The adapter is shipped as source, and `howdah hadoop-home` compiles it against the user's Hadoop. */
function copyJavaSource() {
  cpSync("java", "dist/java", { recursive: true });
}

function licensesOf(bundledFiles) {
  const packages = new Set(
    bundledFiles.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  return [...packages]
    .map((folder) => {
      const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
      const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
      return [`${name} ${version} (${license})`, ...texts].join("\n\n");
    })
    .join(`\n${"=".repeat(80)}\n`);
}

installTools();
await make("dist/kernels.wasm", "src/kernels", compileKernels);
await make("dist/vendor", "src/vendor", bundleVendors);
await make("dist/bin", "src", bundle);
await make("dist/web", ["web", "src/model", "src/protocol", "src/util"], bundlePage);
await make("dist/java", "java", copyJavaSource);
await make("dist/types", "src", declareTypes);
