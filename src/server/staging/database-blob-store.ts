import { open, type FileHandle } from "node:fs/promises";
import { Readable } from "node:stream";
import { Semaphore } from "../../util/concurrency.ts";
import { MiB } from "../../model/limits.ts";
import {
  deleteStagedFile,
  insertStagedFile,
  listStagedFiles,
  readStagedFileSize,
  readStagedPiece,
} from "../db/staged-file-queries.ts";
import type { Db, StagedPieceRow } from "../db/tables.ts";
import type { BlobStore, BlobKey } from "./blob-store.ts";

const PIECE_BYTES = MiB;
/** Reads must leave connections free for the tracker's own commits. */
const MAX_CONCURRENT_READS = 3;

/** Keeps staged files in PostgreSQL, in pieces. An empty file has one empty piece. */
export class DatabaseBlobStore implements BlobStore {
  readonly tempFolder: string;
  readonly #db: Db;
  readonly #writeMutex = new Semaphore(1);
  readonly #readSemaphore = new Semaphore(MAX_CONCURRENT_READS);

  constructor(db: Db, tempFolder: string) {
    this.#db = db;
    this.tempFolder = tempFolder;
  }

  list(): ReturnType<BlobStore["list"]> {
    return listStagedFiles(this.#db);
  }

  async put(key: BlobKey, tempPath: string): Promise<void> {
    const file = await open(tempPath);
    try {
      await this.#writeMutex.withPermit(() => insertStagedFile(this.#db, cutIntoPieces(key, file)));
    } finally {
      await file.close();
    }
  }

  async read(key: BlobKey, start: number): ReturnType<BlobStore["read"]> {
    const bytes = await this.#readSemaphore.withPermit(() => readStagedFileSize(this.#db, key));
    if (bytes === null) return null;
    return { bytes, stream: Readable.from(this.#readChunks(key, start, bytes), { objectMode: false }) };
  }

  remove(key: BlobKey): Promise<void> {
    return this.#writeMutex.withPermit(() => deleteStagedFile(this.#db, key));
  }

  async *#readChunks(key: BlobKey, start: number, end: number): AsyncGenerator<Buffer> {
    for (let piece = Math.floor(start / PIECE_BYTES); piece * PIECE_BYTES < end; piece++) {
      const bytes = await this.#readSemaphore.withPermit(() => readStagedPiece(this.#db, key, piece));
      yield bytes.subarray(Math.max(start - piece * PIECE_BYTES, 0));
    }
  }
}

async function* cutIntoPieces({ user, hash }: BlobKey, file: FileHandle): AsyncGenerator<StagedPieceRow> {
  const { size } = await file.stat();
  for (let piece = 0; piece === 0 || piece * PIECE_BYTES < size; piece++) {
    const buffer = Buffer.allocUnsafe(PIECE_BYTES);
    const { bytesRead } = await file.read(buffer, 0, PIECE_BYTES, piece * PIECE_BYTES);
    yield { user_name: user, hash, piece, bytes: buffer.subarray(0, bytesRead) };
  }
}
