// The pending output of an attempt on S3 or HDFS. The attempt writes to its worker's disk, and its files are uploaded
// when it has succeeded. That way a program can write files of its own, code that never yields needs no memory for its
// output, and a failed upload can be repeated.

import { closeSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import type { UncommittedFile } from "../../model/attempts/task-work.ts";
import { withFileContent, withReadHook } from "../file-content.ts";
import { fileStore } from "../local-fs/file-store.ts";
import { checksumFile, createFile, removeTree, writeFully } from "../local-fs/file-operations.ts";
import type { FileContent, PendingOutput, SpoolOptions } from "../store.ts";
import { listRecursively } from "../list-recursively.ts";

/** Uploads one of the attempt's files, and resolves to its ticket. */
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
          upload(
            name,
            files.length,
            withReadHook(content, () => spool.onProgress()),
          ),
        );
        files.push({ name, size: entry.size, checksum: checksumFile(realpathSync(entry.path)), ticket });
      }
      removeTree(directory);
      return files;
    },
    drop: async () => removeTree(directory),
  };
}
