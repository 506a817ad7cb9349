// Finds the npm packages that have native addons, and so cannot be bundled.

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { badJobError } from "../../model/errors.ts";

export interface NpmPackage {
  name: string;
  folder: string;
  /** A value that changes when the package is installed or built again. */
  stamp: string;
}

interface PackageManifest {
  version?: string;
  gypfile?: boolean;
  binary?: unknown;
  napi?: unknown;
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
}

const NATIVE_ADDON_FOLDERS = [".", "build/Release", "prebuilds"];

export function findNativePackages(files: string[]): NpmPackage[] {
  const folders = new Map(
    files.flatMap((file) => {
      // The match is the innermost package that holds the file, such as …/node_modules/@scope/name.
      const [folder, name] = /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file) ?? [];
      return folder === undefined ? [] : [[folder, name!] as const];
    }),
  );
  return [...folders].filter(([folder]) => isNative(folder)).map(([folder, name]) => readPackage(name, folder));
}

/**
 * The given packages and all their dependencies, as a flat list. A package's own `node_modules` is copied with that
 * package, so the packages in it are not listed.
 */
export function withTransitiveDependencies(roots: NpmPackage[]): NpmPackage[] {
  const found = new Map(roots.map((root) => [root.name, root]));
  const folders = new Set(roots.map(({ folder }) => folder));
  for (const folder of folders) {
    const { dependencies, optionalDependencies } = readManifest(folder);
    for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
      const needed = resolvePackage(name, folder);
      if (!needed) continue; // An optional dependency for another platform is not installed.
      folders.add(needed.folder);
      if ([...found.values()].some((shipped) => needed.folder.startsWith(`${shipped.folder}/`))) continue;
      if ((found.get(name) ?? needed).folder !== needed.folder) {
        throw badJobError(
          `The job uses native addons (${roots.map((root) => root.name).join(", ")}) that need two versions of ${name}, and so cannot be shipped.`,
          "Run `npm dedupe`, or ship the project with --archives and load the addon from there.",
        );
      }
      found.set(name, needed);
    }
  }
  return [...found.values()];
}

/** Whether a package builds an addon, ships one, or depends on prebuilt packages for particular platforms. */
function isNative(folder: string): boolean {
  const { gypfile, binary, napi, optionalDependencies = {} } = readManifest(folder);
  const hasAddon = (place: string) =>
    existsSync(join(folder, place)) &&
    readdirSync(join(folder, place)).some(
      (name) => /\.node$|^binding\.gyp$|^(linux|darwin)-/.test(name) && !name.endsWith(".js"),
    );
  return (
    Boolean(gypfile ?? binary ?? napi) ||
    Object.keys(optionalDependencies).some((name) => /\blinux-(x64|arm64)/.test(name)) ||
    NATIVE_ADDON_FOLDERS.some(hasAddon)
  );
}

function resolvePackage(name: string, from: string): NpmPackage | undefined {
  const folder = join(from, "node_modules", name);
  if (existsSync(join(folder, "package.json"))) return readPackage(name, realpathSync(folder));
  return from === "/" ? undefined : resolvePackage(name, dirname(from));
}

const readPackage = (name: string, folder: string): NpmPackage => ({
  name,
  folder,
  stamp: `${readManifest(folder).version} ${statSync(folder).ctimeMs}`,
});

function readManifest(folder: string): PackageManifest {
  const path = join(folder, "package.json");
  return existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as PackageManifest) : {};
}
