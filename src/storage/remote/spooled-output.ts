// An attempt writes to its worker's disk, and its files are sent when it has succeeded. So a program can write files of
// its own, code that never yields needs no memory for its output, and a send that fails can be repeated.

import { closeSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import type { UncommittedFile } from "../../model/attempts/task-work.ts";
import { withFileContent } from "../file-content.ts";
import { fileStore } from "../local-fs/file-store.ts";
import { checksumFile, createFile, removeTree, writeFully } from "../local-fs/file-operations.ts";
import type { FileContent, PendingOutput, SpoolOptions } from "../store.ts";
import { listRecursively } from "../list-recursively.ts";

/** Sends the attempt's nth file, and resolves to its ticket. */
export type UploadSpooledFile = (name: string, fileIndex: number, content: FileContent) => Promise<string>;

export function createSpooledOutput(spool: SpoolOptions, upload: UploadSpooledFile): PendingOutput {
  const { directory } = spool;
  mkdirSync(directory);
  return {
    directory,
    create(name) {
      if (name.includes("/")) mkdirSync(dirname(join(directory, name)), { recursive: true });
      const file = createFile(join(directory, name));
      return {
        write: (bytes) => writeFully(file, bytes),
        finish: async () => {},
        close: async () => closeSync(file.fd),
      };
    },
    async seal() {
      const files: UncommittedFile[] = [];
      for await (const { name, entry } of listRecursively(fileStore, directory)) {
        if (entry.kind === "folder") continue;
        if (entry.kind !== "file")
          throw new HowdahError("OUTPUT_DAMAGED", `The task's output ${name} is a pipe or a device.`, {
            remedy: "Have it write regular files.",
          });
        const ticket = await withFileContent(fileStore, entry, (content) =>
          upload(name, files.length, {
            size: content.size,
            read: (...range) => (spool.onProgress(), content.read(...range)),
          }),
        );
        files.push({ name, size: entry.size, checksum: checksumFile(realpathSync(entry.path)), ticket });
      }
      removeTree(directory);
      return files;
    },
    drop: async () => removeTree(directory),
  };
}
