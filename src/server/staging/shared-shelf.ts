import { join } from "node:path";
import type { Kysely } from "kysely";
import { isRemote } from "../../model/locations.ts";
import type { Tables } from "../db/tables.ts";
import { DatabaseShelf } from "./database-shelf.ts";
import { FolderShelf } from "./folder-shelf.ts";
import { emptied, type Shelf } from "./shelf.ts";
import { StoreShelf } from "./store-shelf.ts";

/** One that every tracker can reach: at a location, or without one in their database. */
export function sharedShelf(location: string | undefined, { state }: { state: string }, db: Kysely<Tables>): Shelf {
  if (location !== undefined && !isRemote(location)) return new FolderShelf(location);
  const transit = emptied(join(state, "transit"));
  return location === undefined ? new DatabaseShelf(db, transit) : new StoreShelf(location, transit);
}
