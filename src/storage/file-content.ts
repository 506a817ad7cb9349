import type { FileHandle } from "node:fs/promises";
import { HowdahError } from "../model/errors.ts";
import type { InputFile } from "../model/attempts/task-work.ts";
import type { FileContent, Store } from "./store.ts";

export function contentFromBytes(data: Buffer | string): FileContent {
  const bytes = Buffer.from(data);
  return { size: bytes.length, read: async (into, position) => bytes.copy(into, 0, position) };
}

export async function contentFromFile(file: FileHandle): Promise<FileContent> {
  const { size } = await file.stat();
  return { size, read: async (into, position) => (await file.read(into, 0, into.length, position)).bytesRead };
}

/** Opens a file for the duration of `use`. A read fails if the file has changed. */
export async function withFileContent<T>(
  store: Store,
  file: InputFile,
  use: (content: FileContent) => Promise<T>,
): Promise<T> {
  const reader = await store.open(file);
  try {
    const read: FileContent["read"] = async (into, position) => {
      const length = await reader.read(into, position);
      // The check precedes the delivery of the last bytes, so that no copy of a changed file is ever complete.
      if (position + length >= file.size || length < into.length) await reader.checkUnchanged();
      return length;
    };
    return await use({ size: file.size, read });
  } finally {
    await reader.close();
  }
}

/** Calls `beforeRead` before each read, so that a long copy can report progress, or be interrupted by an exception. */
export function withReadHook(content: FileContent, beforeRead: () => Promise<void> | void): FileContent {
  const read: FileContent["read"] = async (into, position) => {
    await beforeRead();
    return content.read(into, position);
  };
  return { size: content.size, read };
}

export async function readContentRange(content: FileContent, position: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(Math.min(length, content.size - position));
  for (let filled = 0; filled < bytes.length;) {
    const read = await content.read(bytes.subarray(filled), position + filled);
    if (read === 0)
      throw new HowdahError("INPUT_CHANGED", "A file shrank while it was being copied.", {
        remedy: "Try again once nothing is writing to it.",
      });
    filled += read;
  }
  return bytes;
}

export async function* readContentChunks(
  content: FileContent,
  chunkBytes: number,
  start = 0,
): AsyncGenerator<Buffer> {
  for (let position = start; position < content.size; position += chunkBytes)
    yield await readContentRange(content, position, chunkBytes);
}

export function inputChangedError({ path }: InputFile): HowdahError {
  return new HowdahError("INPUT_CHANGED", `The input ${path} was changed or removed after the job had started.`, {
    remedy: "Run the job again once nothing is writing to its input, or run it on a copy.",
  });
}
