// Recognises Delta Lake, Iceberg and Hudi tables. Their metadata says which data files hold current rows, so reading
// the folder's files would also read rows that were updated, deleted or never committed.

import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import { joinLocation, locationBasename, parentLocation } from "../../model/files/locations.ts";
import type { StoreRegistry } from "../store-registry.ts";

interface TableFormat {
  /** Completes "The folder is …". */
  description: string;
  /** The folder of metadata, directly inside the table's folder. */
  metadataFolder: string;
  /** If the metadata folder has an ordinary name, one of its files must match this pattern. */
  metadataFile?: RegExp;
  /** Which of the table's own subfolders can hold data files. By default, any can. */
  dataFolder?: RegExp;
}

export interface DetectedTable {
  description: string;
  folder: string;
}

const TABLE_FORMATS: TableFormat[] = [
  { description: "a Delta Lake table", metadataFolder: "_delta_log" },
  { description: "a Hudi table", metadataFolder: ".hoodie" },
  {
    description: "an Iceberg table",
    metadataFolder: "metadata",
    // v3.metadata.json, or 00003-UUID.metadata.json in a table that a catalog keeps.
    metadataFile: /^(v\d+|\d{5,}-[\da-f-]+|[\da-f-]{36})(\.gz)?\.metadata\.json(\.gz)?$/,
    // A table that was migrated from Hive keeps its partition folders.
    dataFolder: /^data$|=/,
  },
];

/** Finds the tables around the paths of one listing. It looks at each metadata folder once. */
export class TableDetector {
  readonly #stores: Pick<StoreRegistry, "at">;
  readonly #hasMetadataByPath = new Map<string, Promise<boolean>>();

  constructor(stores: Pick<StoreRegistry, "at">) {
    this.#stores = stores;
  }

  /** Finds the table whose top is this folder. `names` is the folder's listing, which saves requests. */
  async findTableAt(folder: string, names: string[]): Promise<DetectedTable | null> {
    for (const format of TABLE_FORMATS) {
      if (!names.includes(format.metadataFolder)) continue;
      if (!format.metadataFile || (await this.#hasMetadata(folder, format)))
        return { description: format.description, folder };
    }
    return null;
  }

  /** Finds the table whose data includes this file or folder, at any depth. A table's metadata is not its data. */
  async findEnclosingTable(path: string, kind: "file" | "folder"): Promise<DetectedTable | null> {
    const folder = parentLocation(path);
    const name = locationBasename(path);
    if (folder === path) return null;
    const candidates = TABLE_FORMATS.filter(
      ({ metadataFolder, dataFolder }) =>
        kind === "file" || (name !== metadataFolder && (dataFolder?.test(name) ?? true)),
    );
    const found = await Promise.all(candidates.map((format) => this.#hasMetadata(folder, format)));
    const format = candidates[found.indexOf(true)];
    return format ? { description: format.description, folder } : this.findEnclosingTable(folder, "folder");
  }

  #hasMetadata(folder: string, { metadataFolder, metadataFile = /./ }: TableFormat): Promise<boolean> {
    const path = joinLocation(folder, metadataFolder);
    const hasMetadata = this.#hasMetadataByPath.get(path) ?? this.#containsFile(path, metadataFile);
    this.#hasMetadataByPath.set(path, hasMetadata);
    return hasMetadata;
  }

  async #containsFile(folder: string, fileName: RegExp): Promise<boolean> {
    try {
      const children = await this.#stores.at(folder).list(folder);
      return children.some(({ name }) => fileName.test(name));
    } catch (error) {
      // Usually there is no such folder. The job may also lack the right to list a folder above its input.
      if (hasErrorCode(error, "STORE_UNAVAILABLE")) throw error;
      return false;
    }
  }
}

export function unsupportedTableError({ description, folder }: DetectedTable): HowdahError {
  return new HowdahError(
    "UNSUPPORTED",
    `The input reads from ${folder}, which is ${description}. Howdah does not read a table's metadata, so it would also read files whose rows were updated, deleted or never committed.`,
    {
      remedy:
        "Export the table to plain Parquet with a tool that reads it, such as Spark or DuckDB. To read data files as they are, name a single one, or a folder of links to them or copies of them.",
    },
  );
}
