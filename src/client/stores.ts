// Gives a job the addresses and credentials of the stores that it names. A job that names none loads nothing for it.

import { pathToFileURL } from "node:url";
import type { Properties } from "../hadoop/conf/properties.ts";
import { lacksSecret, type Accesses } from "../model/access.ts";
import { badOption } from "../model/errors.ts";
import { childOf, DEFAULT_ROOT, isRemote, pathIn, rootOf } from "../model/locations.ts";
import { outputPathOf, type JobSpec } from "../model/spec.ts";
import { userName } from "../system/user.ts";
import { escapeGlob } from "../storage/globs.ts";
import { Stores } from "../storage/stores.ts";
import { absolutePath } from "./locations.ts";

/** `role` says how a location is written: as a glob, as a shipped file's source, or as it is. */
type Change = (location: string, role: "pattern" | "source" | "output") => string;

/** Somebody is waiting, and a wrong address is likelier than an outage. */
export const PERSONS_PATIENCE = { retryMs: 5000, stallMs: 20_000 };

const siteProperties = async () => (await import("../hadoop/conf/site.ts")).readProperties();

/** It keeps what the spec has already. Without `properties`, the site's are read. */
export async function withStores<Spec extends JobSpec>(
  given: Spec,
  { properties: own }: { properties?: Properties } = {},
): Promise<Spec> {
  const isSettled = (root: string) => given.stores?.[root] && !lacksSecret(given.stores[root]);
  const roots = [
    ...remoteLocationsOf(given).map(({ location }) => rootOf(location)),
    ...Object.keys(given.stores ?? {}),
  ];
  if (roots.every(isSettled)) return given;
  const properties = own ?? (await siteProperties());
  const spec = changeLocations(given, (location, role) => {
    if (rootOf(location) !== DEFAULT_ROOT) return location;
    const resolved = resolveDefault(location, properties, role === "pattern");
    return role === "source" && !isRemote(resolved) ? pathToFileURL(resolved).href : resolved;
  });
  const stores = await accessesFor(
    remoteLocationsOf(spec).map(({ location }) => location),
    properties,
    spec.stores,
  );
  if (Object.keys(stores).length === 0) return spec;
  const output = outputPathOf(spec);
  if (output !== null && isRemote(output) && pathIn(output) === "/")
    throw badOption(`The output ${output} is the whole of its store.`, "Name a folder in it.");
  return { ...spec, stores };
}

/** Puts what `fs.defaultFS` says in the place of `hdfs:///`. That may be a folder, here or in a bucket. */
export function resolveDefault(location: string, properties: Properties, isPattern = false): string {
  if (rootOf(location) !== DEFAULT_ROOT) return location;
  const setting = properties.text("fs.defaultFS")?.trim() ?? "";
  // Hadoop 1 let it be a bare host and port.
  const base = absolutePath(
    setting.includes("/") ? setting : /^(local)?$/.test(setting) ? "/" : `hdfs://${setting}`,
    "/",
  );
  if (base === "/" || rootOf(base) === DEFAULT_ROOT)
    throw badOption(
      `${location} names no NameNode, and fs.defaultFS names none either.`,
      "Write hdfs://HOST/PATH, or point HADOOP_CONF_DIR at your core-site.xml. `howdah hadoop-home` maps such paths to a folder.",
    );
  const folder = isPattern ? rootOf(base) + escapeGlob(pathIn(base)) : base;
  return pathIn(location) === "/" ? folder : childOf(folder, pathIn(location).slice(1));
}

/** With this user's rights. The caller must close them. No location may start with `hdfs:///`. */
export async function openStores(locations: string[], properties: Properties): Promise<Stores> {
  return new Stores().add(await accessesFor(locations, properties), PERSONS_PATIENCE);
}

/** By the site's properties. The patterns come back with `hdfs:///` resolved. */
export async function accessesOf(
  patterns: string[],
): Promise<{ accesses: Accesses | undefined; locations: string[] }> {
  if (!patterns.some(isRemote)) return { accesses: undefined, locations: patterns };
  const properties = await siteProperties();
  const locations = patterns.map((pattern) => resolveDefault(pattern, properties, true));
  return { accesses: await accessesFor(locations, properties), locations };
}

/** What was known of a store stays, and only its secret is looked for again. */
async function accessesFor(locations: string[], properties: Properties, known: Accesses = {}): Promise<Accesses> {
  const accesses = { ...known };
  const roots = new Set([...locations.filter(isRemote).map(rootOf), ...Object.keys(known)]);
  const isAlone = [...roots].filter((root) => !root.startsWith("s3")).length === 1;
  for (const root of roots) {
    if (known[root] && !lacksSecret(known[root])) continue;
    const { findAccess } = await import("../hadoop/conf/stores.ts");
    accesses[root] = await findAccess(root, properties, userName(), { known: known[root], isAlone });
  }
  return accesses;
}

export function remoteLocationsOf(spec: JobSpec): { location: string; role: Parameters<Change>[1] }[] {
  const found: ReturnType<typeof remoteLocationsOf> = [];
  changeLocations(spec, (location, role) => {
    if (isRemote(location)) found.push({ location, role });
    return location;
  });
  return found;
}

/** A pipeline's steps are jobs of their own. */
function changeLocations<Spec extends JobSpec>(spec: Spec, change: Change): Spec {
  if (spec.kind === "pipeline") {
    const { intermediate, result } = spec;
    return {
      ...spec,
      intermediate: intermediate && change(intermediate, "output"),
      result: result && change(result, "output"),
    };
  }
  const patterns = (list: string[]) => list.map((pattern) => change(pattern, "pattern"));
  const common = {
    ...spec,
    files: spec.files.map((file) => ({ ...file, source: change(file.source, "source") })),
    output: spec.output && { ...spec.output, path: change(spec.output.path, "output") },
  };
  if (spec.pipelineInputs) common.pipelineInputs = patterns(spec.pipelineInputs);
  if (spec.kind === "mapreduce")
    return { ...common, input: { ...spec.input, patterns: patterns(spec.input.patterns) } };
  if (spec.kind === "typescript")
    return {
      ...common,
      inputs: Object.fromEntries(Object.entries(spec.inputs).map(([name, list]) => [name, patterns(list)])),
    };
  return common;
}
