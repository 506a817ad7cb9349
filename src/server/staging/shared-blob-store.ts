import { join } from "node:path";
import type { Kysely } from "kysely";
import { isRemoteLocation } from "../../model/files/locations.ts";
import type { Tables } from "../db/tables.ts";
import { DatabaseBlobStore } from "./database-blob-store.ts";
import { LocalBlobStore } from "./local-blob-store.ts";
import { ensureEmptyFolder, type BlobStore } from "./blob-store.ts";
import { RemoteBlobStore } from "./remote-blob-store.ts";

/** One that every tracker can reach: at a location, or without one in their database. */
export function openSharedBlobStore(
  location: string | undefined,
  { state }: { state: string },
  db: Kysely<Tables>,
): BlobStore {
  if (location !== undefined && !isRemoteLocation(location)) return new LocalBlobStore(location);
  const tempFolder = ensureEmptyFolder(join(state, "transit"));
  return location === undefined ? new DatabaseBlobStore(db, tempFolder) : new RemoteBlobStore(location, tempFolder);
}
