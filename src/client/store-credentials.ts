// Gives a job the addresses and credentials of the stores that it names. The code that finds them is loaded
// only for a job that names a remote store.

import { pathToFileURL } from "node:url";
import type { HadoopProperties } from "../hadoop/conf/properties.ts";
import { isMissingCredentials, type StoreAccessMap } from "../model/store-access.ts";
import { badOptionError } from "../model/errors.ts";
import {
  joinLocation,
  DEFAULT_FS_ROOT,
  isRemoteLocation,
  pathInStore,
  storeRootOf,
} from "../model/files/locations.ts";
import { outputPathOf, type JobSpec } from "../model/spec.ts";
import { currentUserName } from "../system/user.ts";
import { escapeGlob } from "../storage/listing/globs.ts";
import { StoreRegistry } from "../storage/store-registry.ts";
import { resolveLocation } from "./locations.ts";

/** How a location is written: as a glob, as a shipped file's source, or as a plain path. */
type LocationRole = "pattern" | "source" | "output";
type LocationMapper = (location: string, role: LocationRole) => string;

/** A client gives up on a store soon, because its user is waiting and a wrong address is likelier than an outage. */
export const INTERACTIVE_RETRY_POLICY = { retryMs: 5000, stallMs: 20_000 };

async function readSiteProperties(): Promise<HadoopProperties> {
  const siteFiles = await import("../hadoop/conf/site-files.ts");
  return siteFiles.readSiteProperties();
}

/** Adds the credentials that the spec lacks. They come from `properties`, or by default from Hadoop's site files. */
export async function attachStoreCredentials<Spec extends JobSpec>(
  original: Spec,
  { properties: explicitProperties }: { properties?: HadoopProperties } = {},
): Promise<Spec> {
  const hasCredentials = (root: string) => original.stores?.[root] && !isMissingCredentials(original.stores[root]);
  const roots = [
    ...remoteLocationsOf(original).map(({ location }) => storeRootOf(location)),
    ...Object.keys(original.stores ?? {}),
  ];
  if (roots.every(hasCredentials)) return original;
  const properties = explicitProperties ?? (await readSiteProperties());
  const spec = mapLocations(original, (location, role) => {
    if (storeRootOf(location) !== DEFAULT_FS_ROOT) return location;
    const resolved = resolveDefaultFs(location, properties, role === "pattern");
    return role === "source" && !isRemoteLocation(resolved) ? pathToFileURL(resolved).href : resolved;
  });
  const stores = await findStoreAccesses(
    remoteLocationsOf(spec).map(({ location }) => location),
    properties,
    spec.stores,
  );
  if (Object.keys(stores).length === 0) return spec;
  const output = outputPathOf(spec);
  if (output !== null && isRemoteLocation(output) && pathInStore(output) === "/")
    throw badOptionError(`The output ${output} is the whole of its store.`, "Name a folder in it.");
  return { ...spec, stores };
}

/** Replaces `hdfs:///` with the value of `fs.defaultFS`, which may also be a local folder or a folder in a bucket. */
export function resolveDefaultFs(location: string, properties: HadoopProperties, isPattern = false): string {
  if (storeRootOf(location) !== DEFAULT_FS_ROOT) return location;
  const base = resolveLocation(defaultFsLocationOf(properties), "/");
  if (base === "/" || storeRootOf(base) === DEFAULT_FS_ROOT)
    throw badOptionError(
      `${location} names no NameNode, and fs.defaultFS names none either.`,
      "Write hdfs://HOST/PATH, or point HADOOP_CONF_DIR at your core-site.xml. `howdah hadoop-home` maps such paths to a folder.",
    );
  const folder = isPattern ? storeRootOf(base) + escapeGlob(pathInStore(base)) : base;
  return pathInStore(location) === "/" ? folder : joinLocation(folder, pathInStore(location).slice(1));
}

function defaultFsLocationOf(properties: HadoopProperties): string {
  const setting = properties.getString("fs.defaultFS")?.trim() ?? "";
  if (setting.includes("/")) return setting;
  // Hadoop 1 also accepted the word `local`, and a bare host and port.
  return setting === "" || setting === "local" ? "/" : `hdfs://${setting}`;
}

/**
 * Opens the locations' stores with this user's rights. The caller closes them. No location may start with
 * `hdfs:///`.
 */
export async function openUserStores(locations: string[], properties: HadoopProperties): Promise<StoreRegistry> {
  return new StoreRegistry().add(await findStoreAccesses(locations, properties), INTERACTIVE_RETRY_POLICY);
}

/** Finds the patterns' stores in Hadoop's site files. The patterns come back with `hdfs:///` resolved. */
export async function resolvePatternStores(
  patterns: string[],
): Promise<{ accesses: StoreAccessMap | undefined; locations: string[] }> {
  if (!patterns.some(isRemoteLocation)) return { accesses: undefined, locations: patterns };
  const properties = await readSiteProperties();
  const locations = patterns.map((pattern) => resolveDefaultFs(pattern, properties, true));
  return { accesses: await findStoreAccesses(locations, properties), locations };
}

/** A store in `known` keeps its address, and only its missing credentials are looked for. */
export async function findStoreAccesses(
  locations: string[],
  properties: HadoopProperties,
  known: StoreAccessMap = {},
): Promise<StoreAccessMap> {
  const accesses = { ...known };
  const roots = new Set([...locations.filter(isRemoteLocation).map(storeRootOf), ...Object.keys(known)]);
  const isAlone = [...roots].filter((root) => !root.startsWith("s3")).length === 1;
  for (const root of roots) {
    if (known[root] && !isMissingCredentials(known[root])) continue;
    const { findStoreAccess } = await import("../hadoop/conf/store-access.ts");
    accesses[root] = await findStoreAccess(root, properties, currentUserName(), { known: known[root], isAlone });
  }
  return accesses;
}

export function remoteLocationsOf(spec: JobSpec): { location: string; role: LocationRole }[] {
  const found: ReturnType<typeof remoteLocationsOf> = [];
  mapLocations(spec, (location, role) => {
    if (isRemoteLocation(location)) found.push({ location, role });
    return location;
  });
  return found;
}

/**
 * Applies the mapper to every location in the spec, except those of a pipeline's steps, which are jobs of their
 * own.
 */
function mapLocations<Spec extends JobSpec>(spec: Spec, mapper: LocationMapper): Spec {
  if (spec.kind === "pipeline") {
    const { intermediate, result } = spec;
    return {
      ...spec,
      intermediate: intermediate && mapper(intermediate, "output"),
      result: result && mapper(result, "output"),
    };
  }
  const patterns = (list: string[]) => list.map((pattern) => mapper(pattern, "pattern"));
  const common = {
    ...spec,
    files: spec.files.map((file) => ({ ...file, source: mapper(file.source, "source") })),
    output: spec.output && { ...spec.output, path: mapper(spec.output.path, "output") },
  };
  if (spec.pipelineInputs) common.pipelineInputs = patterns(spec.pipelineInputs);
  switch (spec.kind) {
    case "mapreduce":
      return { ...common, input: { ...spec.input, patterns: patterns(spec.input.patterns) } };
    case "typescript":
      return {
        ...common,
        inputs: Object.fromEntries(Object.entries(spec.inputs).map(([name, list]) => [name, patterns(list)])),
      };
    case "java":
      return { ...common, inputs: patterns(spec.inputs) };
    case "command":
      return common;
  }
}
