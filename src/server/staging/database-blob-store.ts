import { open } from "node:fs/promises";
import { Readable } from "node:stream";
import { sql, type Kysely } from "kysely";
import { Semaphore } from "../../util/concurrency.ts";
import { MiB } from "../../model/limits.ts";
import type { Tables } from "../db/tables.ts";
import type { BlobStore, BlobKey } from "./blob-store.ts";

const PIECE_BYTES = MiB;
/** The tracker's decisions need a connection too. */
const MAX_CONCURRENT_READS = 3;
const TOTAL_BYTES_COLUMN = sql<number | null>`sum(octet_length(bytes))`.as("bytes");

/** In PostgreSQL, in pieces. An empty file has one empty piece. */
export class DatabaseBlobStore implements BlobStore {
  readonly tempFolder: string;
  readonly #db: Kysely<Tables>;
  readonly #writeMutex = new Semaphore(1);
  readonly #readSemaphore = new Semaphore(MAX_CONCURRENT_READS);

  constructor(db: Kysely<Tables>, tempFolder: string) {
    this.#db = db;
    this.tempFolder = tempFolder;
  }

  async list(): ReturnType<BlobStore["list"]> {
    const rows = await this.#db
      .selectFrom("staged")
      .select(["user_name", "hash", TOTAL_BYTES_COLUMN])
      .groupBy(["user_name", "hash"])
      .execute();
    return rows.map(({ user_name: user, hash, bytes }) => ({ user, hash, bytes: bytes! }));
  }

  async put({ user, hash }: BlobKey, tempPath: string): Promise<void> {
    const file = await open(tempPath);
    const write = async (db: Kysely<Tables>) => {
      const { size } = await file.stat();
      for (let piece = 0; piece === 0 || piece * PIECE_BYTES < size; piece++) {
        const { buffer, bytesRead } = await file.read(
          Buffer.allocUnsafe(PIECE_BYTES),
          0,
          PIECE_BYTES,
          piece * PIECE_BYTES,
        );
        const row = { user_name: user, hash, piece, bytes: buffer.subarray(0, bytesRead) };
        await db
          .insertInto("staged")
          .values(row)
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      }
    };
    await this.#writeMutex.withPermit(() => this.#db.transaction().execute(write)).finally(() => file.close());
  }

  async read({ user, hash }: BlobKey, start: number): ReturnType<BlobStore["read"]> {
    const [pieces, readSemaphore] = [
      this.#db.selectFrom("staged").where("user_name", "=", user).where("hash", "=", hash),
      this.#readSemaphore,
    ];
    const { bytes } = await readSemaphore.withPermit(() =>
      pieces.select(TOTAL_BYTES_COLUMN).executeTakeFirstOrThrow(),
    );
    async function* chunks(): AsyncGenerator<Buffer> {
      for (let piece = Math.floor(start / PIECE_BYTES); piece * PIECE_BYTES < bytes!; piece++) {
        const row = await readSemaphore.withPermit(() =>
          pieces.select("bytes").where("piece", "=", piece).executeTakeFirstOrThrow(),
        );
        yield row.bytes.subarray(Math.max(start - piece * PIECE_BYTES, 0));
      }
    }
    return bytes === null ? null : { bytes, stream: Readable.from(chunks(), { objectMode: false }) };
  }

  async remove({ user, hash }: BlobKey): Promise<void> {
    await this.#writeMutex.withPermit(() =>
      this.#db.deleteFrom("staged").where("user_name", "=", user).where("hash", "=", hash).execute(),
    );
  }
}
