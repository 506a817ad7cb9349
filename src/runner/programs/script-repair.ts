// Makes runnable copies of scripts that were saved on Windows or lack their exec bit. The user's files are never
// changed.

import { closeSync, mkdirSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

const BYTE_ORDER_MARK = "\xef\xbb\xbf";
const HEAD_BYTES = 4096;

/** The interpreter on a `#!` line, and that line's one argument if it has one. */
export type Shebang = [interpreter: string] | [interpreter: string, argument: string];

/** What the first bytes of a script say about it. */
export interface ScriptHead {
  shebang: Shebang | null;
  hasByteOrderMark: boolean;
  hasCrlf: boolean;
  isBinary: boolean;
}

/** A file's first bytes, as Latin-1. */
export function readFirstBytes(path: string): string {
  const buffer = Buffer.allocUnsafe(HEAD_BYTES);
  const fd = openSync(path, "r");
  try {
    return buffer.toString("latin1", 0, readSync(fd, buffer));
  } finally {
    closeSync(fd);
  }
}

export function readScriptHead(path: string): ScriptHead {
  const head = readFirstBytes(path);
  const isBinary = head.includes("\0");
  return {
    shebang: parseShebang(head),
    hasByteOrderMark: !isBinary && head.startsWith(BYTE_ORDER_MARK),
    hasCrlf: !isBinary && /^[^\n]*\r\n/.test(head),
    isBinary,
  };
}

function parseShebang(head: string): Shebang | null {
  const firstLine = head.split("\n", 1)[0]!.replace(/\r$/, "");
  const [, interpreter, argument] =
    /^(?:\xef\xbb\xbf)?#![ \t]*([^ \t\r\n]+)[ \t]*(.*?)[ \t\r]*$/.exec(firstLine) ?? [];
  if (!interpreter) return null;
  const decode = (bytes: string) => Buffer.from(bytes, "latin1").toString();
  return argument ? [decode(interpreter), decode(argument)] : [decode(interpreter)];
}

export const hasCrlfOrBom = (head: ScriptHead): boolean => head.hasCrlf || head.hasByteOrderMark;

/** Whether a program reads a CR in its script as part of a word. */
export const isCrlfSensitive = (program: string): boolean =>
  /^(sh|(ba|da|a|z|m?k)sh|[gmn]?awk|sed)$/.test(basename(program));

/** Makes executable copies of scripts, with Unix line endings, once each. */
export class RepairedScriptCache {
  readonly #folder: string;
  readonly #copies = new Map<string, string>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** The copy keeps the script's name. `realPath` must have its links resolved. */
  getRepairedCopy(realPath: string): string {
    let copy = this.#copies.get(realPath);
    if (copy === undefined) {
      const folder = join(this.#folder, `repaired-${this.#copies.size}`);
      mkdirSync(folder, { recursive: true });
      copy = join(folder, basename(realPath));
      let bytes = readFileSync(realPath, "latin1");
      if (!readScriptHead(realPath).isBinary) bytes = bytes.replace(/^\xef\xbb\xbf/, "").replaceAll("\r\n", "\n");
      writeFileSync(copy, bytes, { encoding: "latin1", mode: 0o555 });
      this.#copies.set(realPath, copy);
    }
    return copy;
  }
}
