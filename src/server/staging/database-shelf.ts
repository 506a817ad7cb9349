import { open } from "node:fs/promises";
import { Readable } from "node:stream";
import { sql, type Kysely } from "kysely";
import { Gate } from "../../util/deferred.ts";
import { MiB } from "../../model/limits.ts";
import type { Tables } from "../db/tables.ts";
import type { Shelf, StagedName } from "./shelf.ts";

const PIECE_BYTES = MiB;
/** The tracker's decisions need a connection too. */
const QUERIES_AT_ONCE = 3;
const SIZE = sql<number | null>`sum(octet_length(bytes))`.as("bytes");

/** In PostgreSQL, in pieces. An empty file has one empty piece. */
export class DatabaseShelf implements Shelf {
  readonly transit: string;
  readonly #db: Kysely<Tables>;
  readonly #writes = new Gate(1);
  readonly #reads = new Gate(QUERIES_AT_ONCE);

  constructor(db: Kysely<Tables>, transit: string) {
    this.#db = db;
    this.transit = transit;
  }

  async list(): ReturnType<Shelf["list"]> {
    const rows = await this.#db
      .selectFrom("staged")
      .select(["user_name", "hash", SIZE])
      .groupBy(["user_name", "hash"])
      .execute();
    return rows.map(({ user_name: user, hash, bytes }) => ({ user, hash, bytes: bytes! }));
  }

  async keep({ user, hash }: StagedName, draft: string): Promise<void> {
    const file = await open(draft);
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
    await this.#writes.pass(() => this.#db.transaction().execute(write)).finally(() => file.close());
  }

  async read({ user, hash }: StagedName, start: number): ReturnType<Shelf["read"]> {
    const [pieces, reads] = [
      this.#db.selectFrom("staged").where("user_name", "=", user).where("hash", "=", hash),
      this.#reads,
    ];
    const { bytes } = await reads.pass(() => pieces.select(SIZE).executeTakeFirstOrThrow());
    async function* chunks(): AsyncGenerator<Buffer> {
      for (let piece = Math.floor(start / PIECE_BYTES); piece * PIECE_BYTES < bytes!; piece++) {
        const row = await reads.pass(() =>
          pieces.select("bytes").where("piece", "=", piece).executeTakeFirstOrThrow(),
        );
        yield row.bytes.subarray(Math.max(start - piece * PIECE_BYTES, 0));
      }
    }
    return bytes === null ? null : { bytes, stream: Readable.from(chunks(), { objectMode: false }) };
  }

  async remove({ user, hash }: StagedName): Promise<void> {
    await this.#writes.pass(() =>
      this.#db.deleteFrom("staged").where("user_name", "=", user).where("hash", "=", hash).execute(),
    );
  }
}
