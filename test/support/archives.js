// Archives made by Python, independently of the code that unpacks them.

import { python } from "./sandbox.js";

export const FILE = 0o100644;
export const PROGRAM = 0o100755;
export const LINK = 0o120777;
export const HARD_LINK = 0;

const WRITERS = {
  tar: (compression) => `
with tarfile.open(fileobj=out, mode="w:${compression}") as archive:
    for name, mode, data in entries:
        entry = tarfile.TarInfo(name)
        entry.mode, entry.mtime = mode & 0o7777, 1234567890
        if mode == 0: entry.type, entry.linkname = tarfile.LNKTYPE, data
        elif stat.S_ISLNK(mode): entry.type, entry.linkname = tarfile.SYMTYPE, data
        else: entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data.encode("latin1")) if entry.size else None)`,
  zip: () => `
with zipfile.ZipFile(out, "w") as archive:
    for name, mode, data in entries:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = mode << 16
        archive.writestr(entry, data.encode() if stat.S_ISLNK(mode) else data.encode("latin1"), zipfile.ZIP_DEFLATED)`,
};

/** `kind` is tar, tar.gz or zip, and each entry is `[name, mode, contents or target]`. */
export function archiveOf(kind, entries) {
  const [format, compression = ""] = kind.split(".");
  const start =
    "import io, json, stat, sys, tarfile, warnings, zipfile\nwarnings.simplefilter('ignore')\nentries, out = json.load(sys.stdin.buffer), io.BytesIO()";
  return python(`${start}${WRITERS[format](compression)}\nsys.stdout.buffer.write(out.getvalue())`, {
    input: JSON.stringify(entries),
  });
}

/** A zstd frame of blocks that are stored as they are, which any decoder must read. */
export function asZstd(bytes) {
  const blocks = [];
  for (let start = 0; start < bytes.length; start += 1000) {
    const block = bytes.subarray(start, start + 1000);
    const header = Buffer.alloc(3);
    header.writeUIntLE((block.length << 3) | Number(start + 1000 >= bytes.length), 0, 3);
    blocks.push(header, block);
  }
  return Buffer.concat([Buffer.from("28b52ffd0000", "hex"), ...blocks]);
}
