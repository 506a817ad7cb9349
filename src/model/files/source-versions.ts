// Which version of each URL a job uses. The first worker to fetch them all decides, and the tracker stores its choice.

/** Identifies one version of a URL's content. Each field is a SHA-256 hash, in hex. */
export interface SourceVersion {
  /** The digest of the content. Null if `validator` is enough, and for a cache entry that has no digest. */
  digest: string | null;
  /** The digest of what the source called this version, such as an ETag. */
  validator: string | null;
}

/** One entry for each of a job's files. The entry is null if the file's hash is in the job's spec. */
export type SourceVersions = (SourceVersion | null)[];

/** The index of the first file that may differ, or -1. */
export function findVersionMismatch(pinned: SourceVersions, fetched: SourceVersions): number {
  return fetched.findIndex((version, index) => version !== null && !isSameVersion(version, pinned[index]));
}

/** Content comes first, because two mirrors or two mounts give the same bytes different validators. */
function isSameVersion(fetched: SourceVersion, pinned: SourceVersion | null | undefined): boolean {
  if (fetched.digest && pinned?.digest) return fetched.digest === pinned.digest;
  return fetched.validator !== null && fetched.validator === pinned?.validator;
}
