// A zip archive's index is at its end, so the whole archive is saved before it is unpacked. The saved archive counts
// toward the cache's budget until then.

import { unlinkSync } from "node:fs";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import yauzl from "yauzl";
import { CONTENT_NAME, type FetchRequest } from "./protocol.ts";
import { toContentPath, toUnpackError, type TreeWriter } from "./tree-writer.ts";

const SAVED_ARCHIVE_NAME = "archive.zip";
const FILE_TYPE_BITS = 0o170000;
const SYMBOLIC_LINK = 0o120000;
const MAX_LINK_BYTES = 4096;

/**
 * Saves and unpacks a zip archive. yauzl refuses absolute names, `..`, and entries of another size than they state. It
 * does not check CRCs or links, so `readCheckingCrc` and `TreeWriter` do.
 */
export async function unpackZip(
  source: AsyncIterable<Buffer>,
  tree: TreeWriter,
  { label, bytes }: FetchRequest,
): Promise<void> {
  await tree.writeFile(SAVED_ARCHIVE_NAME, { bytes: bytes ?? 0, isExecutable: false }, source);
  try {
    await tree.makeFolder(CONTENT_NAME);
    const zip = await yauzl.openPromise(tree.pathOf(SAVED_ARCHIVE_NAME));
    await tree.ensureSpace({ bytes: 0, items: zip.entryCount });
    for await (const entry of zip.eachEntry()) {
      const name = toContentPath(entry.fileName);
      const mode = entry.externalFileAttributes >>> 16; // The upper 16 bits hold the Unix mode.
      if (entry.fileName.endsWith("/")) {
        await tree.makeFolder(name);
      } else if ((mode & FILE_TYPE_BITS) === SYMBOLIC_LINK && entry.uncompressedSize <= MAX_LINK_BYTES) {
        await tree.makeLink(name, await text(readCheckingCrc(zip, entry)));
      } else {
        // An archive that was made on Windows, or by Java, has no modes. Its files are made executable.
        const attributes = {
          bytes: entry.uncompressedSize,
          isExecutable: ((mode & 0o777 || 0o755) & 0o111) !== 0,
          modified: entry.getLastModDate(),
        };
        await tree.writeFile(name, attributes, readCheckingCrc(zip, entry));
      }
    }
  } catch (error) {
    throw toUnpackError(label, error);
  }
  unlinkSync(tree.pathOf(SAVED_ARCHIVE_NAME));
}

async function* readCheckingCrc(zip: yauzl.ZipFile, entry: yauzl.Entry): AsyncGenerator<Buffer> {
  const contents: Readable = await zip.openReadStreamPromise(entry);
  let checksum = 0;
  for await (const chunk of contents as AsyncIterable<Buffer>) {
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (checksum !== entry.crc32) throw new Error(`the checksum of ${entry.fileName} does not match`);
}
