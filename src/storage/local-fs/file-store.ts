// Local and mounted files. The calls block, which suits runners and one-off commands: they have nothing else to do.

import { randomUUID } from "node:crypto";
import {
  closeSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  type BigIntStats,
} from "node:fs";
import { dirname, join } from "node:path";
import { systemErrorCode, withErrorPath } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { readContentChunks, inputChangedError } from "../file-content.ts";
import { LocalOutputClaim } from "./local-output-claim.ts";
import { readLocalInventory } from "./output-record.ts";
import { createFile, flushToDisk, removeIfEmpty, removeTree, writeFully } from "./file-operations.ts";
import type { StoreEntry, RangeReader, Store } from "../store.ts";

export const fileStore: Store = {
  async stat(path): Promise<StoreEntry | null> {
    let stats;
    try {
      stats = statSync(path, { bigint: true });
    } catch (error) {
      if (systemErrorCode(error) === "ENOENT" || systemErrorCode(error) === "ENOTDIR") return null;
      throw error;
    }
    const attributes = {
      path,
      modifiedMs: Number(stats.mtimeMs),
      mode: Number(stats.mode) & 0o7777,
      owner: String(stats.uid),
      group: String(stats.gid),
    };
    if (stats.isFile())
      return { kind: "file", ...attributes, size: Number(stats.size), version: fileVersionOf(stats) };
    return { kind: stats.isDirectory() ? "folder" : "other", ...attributes };
  },

  list: async (folder) => readdirSync(folder).map((name) => ({ name })),

  async open(file): Promise<RangeReader> {
    let fd: number;
    try {
      fd = openSync(file.path, "r");
    } catch (error) {
      throw systemErrorCode(error) === "ENOENT" ? inputChangedError(file) : error;
    }
    return {
      async read(into, position) {
        try {
          return readSync(fd, into, 0, into.length, position);
        } catch (error) {
          throw withErrorPath(error, file.path);
        }
      },
      async checkUnchanged() {
        if (fileVersionOf(fstatSync(fd, { bigint: true })) !== file.version) throw inputChangedError(file);
      },
      close: async () => closeSync(fd),
    };
  },

  claim: (output, nonce) => new LocalOutputClaim(output, nonce),
  inventory: async (output) => readLocalInventory(output),

  async put(path, content) {
    mkdirSync(dirname(path), { recursive: true });
    const temporaryFile = createFile(join(dirname(path), `.howdah-${randomUUID()}`));
    try {
      for await (const chunk of readContentChunks(content, MiB)) writeFully(temporaryFile, chunk);
      flushToDisk(temporaryFile.path);
      renameSync(temporaryFile.path, path);
      flushToDisk(dirname(path));
    } finally {
      closeSync(temporaryFile.fd);
      rmSync(temporaryFile.path, { force: true });
    }
  },

  async makeFolder(path) {
    mkdirSync(path, { recursive: true });
  },
  remove: async (path) => removeTree(path),
  async removeIfEmpty(folder) {
    removeIfEmpty(folder);
  },
  rename: async (from, to) => renameSync(from, to),
};

const fileVersionOf = (stats: BigIntStats) => `${stats.size}@${stats.mtimeNs}`;
