// Deletes that cannot take effect late. S3 has no delete that depends on a claim, and a condition on the ETag, where a
// server has one, does not tell a file from a later one with the same bytes. So each delete is signed to expire a few
// seconds after the server's own time of the check that allowed it. A step registers while it deletes, and a step that
// finds such a registration waits for that long before the names can be used again.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { mapAtOnce } from "../../util/deferred.ts";
import { childOf } from "../../model/locations.ts";
import * as s3 from "../../vendor/s3.ts";
import { REQUESTS_AT_ONCE } from "../remote/pending-files.ts";
import { Passing, retrying } from "../remote/retries.ts";
import type { Bucket } from "./bucket.ts";
import { deleteObject, pathsBelow, putObject } from "./objects.ts";

export interface FoundObject {
  ETag?: string;
  ContentLength?: number;
  Metadata?: Record<string, string>;
}

export interface Deletion {
  path: string;
  /** Whether the object that is there now is the one to delete. */
  isMeant: (object: FoundObject) => Promise<boolean>;
}

/** A server may round its times to whole seconds. */
const ROUNDING_MS = 1000;
const TRIES_IN_A_ROW = 3;

export class ExpiringDeletes {
  readonly #bucket: Bucket;
  readonly #registry: string;

  constructor(bucket: Bucket, registry: string) {
    this.#bucket = bucket;
    this.#registry = registry;
  }

  /** Its registration stays if a delete had no answer, since that one may still be on its way. */
  async deleteAll(deletions: Deletion[]): Promise<void> {
    if (deletions.length === 0) return;
    const bucket = this.#bucket;
    const registration = childOf(this.#registry, randomUUID());
    let unanswered = 0;
    const deleteOne = async ({ path, isMeant }: Deletion) => {
      for (let tries = 0; tries < TRIES_IN_A_ROW; tries++) {
        const found = await this.#look(path);
        if (!found || !(await isMeant(found.object))) return;
        unanswered++;
        const wasInTime = await this.#delete(path, found.at);
        unanswered--;
        if (wasInTime) return;
      }
      throw new Passing("each delete expired on its way");
    };
    await putObject(bucket, registration, Buffer.alloc(0));
    try {
      await mapAtOnce(deletions, REQUESTS_AT_ONCE, (each) =>
        retrying(each.path, bucket.patience, () => deleteOne(each)),
      );
    } finally {
      if (unanswered === 0) await deleteObject(bucket, registration);
    }
  }

  /** For a step that has made sure that no further delete passes its checks. */
  async awaitExpiry(): Promise<void> {
    const registrations = await pathsBelow(this.#bucket, this.#registry);
    if (registrations.length > 0) await sleep(this.#bucket.patience.deleteLifeMs + ROUNDING_MS);
  }

  async #look(path: string): Promise<{ object: FoundObject; at: Date } | null> {
    let at = new Date();
    const object = await this.#bucket.sendOnce(
      path,
      (client, place) => client.send(s3.reportingDate(new s3.HeadObjectCommand(place), (date) => (at = date))),
      [404],
    );
    return object && { object, at };
  }

  /** Resolves to false if the delete had expired when it arrived. */
  async #delete(path: string, checkedAt: Date): Promise<boolean> {
    const { access, patience } = this.#bucket;
    let wasInTime = true;
    const request = async (client: s3.S3Client, place: { Bucket: string; Key: string }) => {
      const command = new s3.DeleteObjectCommand(place);
      if (access.keys) s3.signToExpire(client, command, checkedAt, patience.deleteLifeMs / 1000);
      await client.send(command).catch((error: Error) => {
        if (!/request has expired/i.test(error.message)) throw error;
        wasInTime = false;
      });
    };
    await this.#bucket.sendOnce(path, request, [404]);
    return wasInTime;
  }
}
