// A location is an absolute path, or a store's root followed by one, as in s3://bucket/logs. As in Hadoop, nothing in
// it is percent-encoded.

import type { StoreAccess } from "../store-access.ts";

/** The kind of remote store for each scheme that a location may have. */
const STORE_KIND_BY_SCHEME: Record<string, StoreAccess["kind"]> = {
  s3: "s3",
  s3a: "s3",
  hdfs: "hdfs",
  webhdfs: "hdfs",
  swebhdfs: "hdfs",
};

export const STORE_SCHEMES = Object.keys(STORE_KIND_BY_SCHEME);

const STORE_ROOT_PATTERN = new RegExp(`^(${STORE_SCHEMES.join("|")})://[^/]*`);

/** Returns null for a path on this machine. */
export function storeKindOf(location: string): StoreAccess["kind"] | null {
  const scheme = STORE_ROOT_PATTERN.exec(location)?.[1];
  return STORE_KIND_BY_SCHEME[scheme ?? ""] ?? null;
}

/** The root of the location's store, such as `s3://bucket`. Empty for a path on this machine. */
export const storeRootOf = (location: string): string => STORE_ROOT_PATTERN.exec(location)?.[0] ?? "";

export const isRemoteLocation = (location: string): boolean => STORE_ROOT_PATTERN.test(location);

export const pathInStore = (location: string): string => location.slice(storeRootOf(location).length) || "/";

export const locationBasename = (location: string): string => location.slice(location.lastIndexOf("/") + 1);

export function joinLocation(folder: string, ...names: string[]): string {
  return [pathInStore(folder) === "/" ? storeRootOf(folder) : folder, ...names].join("/");
}

/** A root is its own parent. */
export function parentLocation(location: string): string {
  const path = pathInStore(location);
  return storeRootOf(location) + path.slice(0, path.lastIndexOf("/") || 1);
}

/** The location in the form that Hadoop shows to tasks. */
export const locationToUrl = (location: string): string =>
  isRemoteLocation(location) ? location : `file:${location}`;

/** The root of `hdfs:///…`, until `fs.defaultFS` has said which cluster that is. */
export const DEFAULT_FS_ROOT = "hdfs://";

/**
 * Returns one name for all the roots that may be the same store. An HDFS cluster has many names, so every HDFS root
 * matches.
 */
export function canonicalStoreRoot(location: string): string {
  const root = storeRootOf(location);
  if (root === "") return "";
  return root.startsWith("s3") ? root.replace("s3a:", "s3:") : "hdfs:";
}

/** Compares the names only, without following links. A folder counts as inside itself. */
export function isLocationInside(location: string, folder: string): boolean {
  const normalize = (each: string) => `${each.replace(/^s3a:/, "s3:")}/`;
  return normalize(location).startsWith(normalize(folder));
}
