// Deletes that cannot take effect late. S3 has no delete that depends on a claim, and a condition on the ETag, where a
// server has one, does not tell a file from a later one with the same bytes. So each delete is signed to expire a few
// seconds after the server's own time of the check that allowed it. An attempt registers in the claim while it
// deletes. Another attempt that finds such a registration waits out the expiry before the names are used again.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { mapConcurrently } from "../../util/concurrency.ts";
import { joinLocation } from "../../model/files/locations.ts";
import * as s3 from "../../vendor/s3.ts";
import { MAX_CONCURRENT_STORE_REQUESTS } from "../store.ts";
import { TransientStoreError, withStoreRetries } from "../remote/retries.ts";
import type { S3Bucket } from "./bucket.ts";
import { deleteObject, listObjectPaths, putObject } from "./objects.ts";

export interface ObjectHead {
  ETag?: string;
  ContentLength?: number;
  Metadata?: Record<string, string>;
}

export interface ConditionalDelete {
  path: string;
  /** Whether the object that is there now is the one to delete. */
  shouldDelete: (object: ObjectHead) => Promise<boolean>;
}

/** A server may round its times to whole seconds. */
const CLOCK_ROUNDING_MS = 1000;
const MAX_CONSECUTIVE_TRIES = 3;

export class ExpiringDeleter {
  readonly #bucket: S3Bucket;
  readonly #registrationsFolder: string;

  constructor(bucket: S3Bucket, registrationsFolder: string) {
    this.#bucket = bucket;
    this.#registrationsFolder = registrationsFolder;
  }

  /** Registers in the claim, and deletes. The registration stays if a delete got no response and may still arrive. */
  async deleteAll(deletions: ConditionalDelete[]): Promise<void> {
    if (deletions.length === 0) return;
    const bucket = this.#bucket;
    const registration = joinLocation(this.#registrationsFolder, randomUUID());
    let unansweredDeletes = 0;
    const deleteOne = async ({ path, shouldDelete }: ConditionalDelete) => {
      for (let tries = 0; tries < MAX_CONSECUTIVE_TRIES; tries++) {
        const found = await this.#headWithServerTime(path);
        if (!found || !(await shouldDelete(found.object))) return;
        unansweredDeletes++;
        const wasInTime = await this.#delete(path, found.serverTime);
        unansweredDeletes--;
        if (wasInTime) return;
      }
      throw new TransientStoreError("each delete expired on its way");
    };
    await putObject(bucket, registration, Buffer.alloc(0));
    try {
      await mapConcurrently(deletions, MAX_CONCURRENT_STORE_REQUESTS, (each) =>
        withStoreRetries(each.path, bucket.retryPolicy, () => deleteOne(each)),
      );
    } finally {
      if (unansweredDeletes === 0) await deleteObject(bucket, registration);
    }
  }

  /**
   * Waits until every delete in flight has expired. The caller must first ensure that no new delete can pass its
   * check.
   */
  async awaitExpiry(): Promise<void> {
    const registrations = await listObjectPaths(this.#bucket, this.#registrationsFolder);
    if (registrations.length > 0) await sleep(this.#bucket.retryPolicy.deleteExpiryMs + CLOCK_ROUNDING_MS);
  }

  async #headWithServerTime(path: string): Promise<{ object: ObjectHead; serverTime: Date } | null> {
    let serverTime = new Date();
    const setServerTime = (date: Date) => {
      serverTime = date;
    };
    const object = await this.#bucket.sendOnce(
      path,
      (client, target) => client.send(s3.withServerDateCallback(new s3.HeadObjectCommand(target), setServerTime)),
      [404],
    );
    return object && { object, serverTime };
  }

  /** Resolves to false if the delete had expired when it arrived. */
  async #delete(path: string, checkedAt: Date): Promise<boolean> {
    const { access, retryPolicy } = this.#bucket;
    let wasInTime = true;
    const request = async (client: s3.S3Client, target: { Bucket: string; Key: string }) => {
      const command = new s3.DeleteObjectCommand(target);
      if (access.keys) s3.presignWithExpiry(client, command, checkedAt, retryPolicy.deleteExpiryMs / 1000);
      await client.send(command).catch((error: Error) => {
        if (!/request has expired/i.test(error.message)) throw error;
        wasInTime = false;
      });
    };
    await this.#bucket.sendOnce(path, request, [404]);
    return wasInTime;
  }
}
