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

const STORE_ROOT_PATTERN = new RegExp(`^(${Object.keys(STORE_KIND_BY_SCHEME).join("|")})://[^/]*`);

/** Returns null for a path on this machine. */
export function storeKindOf(location: string): StoreAccess["kind"] | null {
  const scheme = STORE_ROOT_PATTERN.exec(location)?.[1];
  return STORE_KIND_BY_SCHEME[scheme ?? ""] ?? null;
}

/** Such as `s3://bucket`, and empty for a path on this machine. */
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

/** As Hadoop shows a location to tasks. */
export const locationToUrl = (location: string): string =>
  isRemoteLocation(location) ? location : `file:${location}`;

/** What `hdfs:///…` starts with, until `fs.defaultFS` has said where that is. */
export const DEFAULT_FS_ROOT = "hdfs://";

/** One name for the roots that may be the same store. An HDFS cluster has many names, so all of them count as one. */
export function canonicalStoreRoot(location: string): string {
  const root = storeRootOf(location);
  return root.startsWith("s3") ? root.replace("s3a:", "s3:") : root && "hdfs:";
}

/** By their names alone. A folder is inside itself. */
export function isLocationInside(location: string, folder: string): boolean {
  const [inner, outer] = [location, folder].map((each) => `${each.replace(/^s3a:/, "s3:")}/`);
  return inner!.startsWith(outer!);
}
