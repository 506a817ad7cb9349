import { join } from "node:path";
import { isRemoteLocation } from "../../model/files/locations.ts";
import type { Db } from "../db/tables.ts";
import { DatabaseBlobStore } from "./database-blob-store.ts";
import { LocalBlobStore } from "./local-blob-store.ts";
import { ensureEmptyFolder, type BlobStore } from "./blob-store.ts";
import { RemoteBlobStore } from "./remote-blob-store.ts";

/** Opens a blob store that every tracker can reach: the one at `location`, or by default their database. */
export function openSharedBlobStore(location: string | undefined, { state }: { state: string }, db: Db): BlobStore {
  if (location !== undefined && !isRemoteLocation(location)) return new LocalBlobStore(location);
  const tempFolder = ensureEmptyFolder(join(state, "transit"));
  return location === undefined ? new DatabaseBlobStore(db, tempFolder) : new RemoteBlobStore(location, tempFolder);
}
