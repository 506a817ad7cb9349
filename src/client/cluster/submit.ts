import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { JobDetails, SubmitReply, SubmitRequest } from "../../model/api.ts";
import { refusal } from "../../model/errors.ts";
import type { JobSpec } from "../../model/spec.ts";
import { withStores } from "../stores.ts";
import type { Connection } from "./connection.ts";
import { landmarksOf } from "./landmarks.ts";
import { packFiles } from "./parcels.ts";

/** One is enough, unless the user's other submissions push these files out of the quota meanwhile. */
const MAX_STAGING_ROUNDS = 5;
/** The tracker flushes a whole file before it answers. */
const UPLOAD_STALL_MS = 60_000;

export interface SubmitOptions {
  /** The same key gives the same job, never a second one, for as long as that job is in history. */
  key?: string;
  /** Replace the key's job if it failed or was killed. */
  retryFailed?: boolean;
  /** Stops the staging and the retries. A request that is under way still gets its answer. */
  signal?: AbortSignal;
  onWarning?: (text: string) => void;
}

export async function submit(
  connection: Connection,
  given: JobSpec,
  { key, retryFailed = false, signal, onWarning = () => {} }: SubmitOptions,
  dryRun: boolean,
): Promise<Exclude<SubmitReply, { outcome: "needsFiles" }>> {
  const original = await withStores(given);
  if (original.stores) await (await import("../store-check.ts")).checkStores(original, onWarning);
  const { spec, parcels } = await packFiles({ ...original, landmarks: landmarksOf(original) }, signal);
  const request: SubmitRequest = { spec, key, requestId: randomUUID(), retryFailed, dryRun, host: hostname() };
  for (let round = 0; round <= MAX_STAGING_ROUNDS; round++) {
    signal?.throwIfAborted();
    const reply = await connection.json<SubmitReply>({
      method: "POST",
      path: "/jobs",
      json: request,
      retry: "untilSure",
      giveUp: signal,
    });
    // Whoever does not follow the job must still hear when its credentials expire.
    if (reply.outcome === "accepted" && spec.stores)
      await connection.json<JobDetails>({ path: `/jobs/${reply.job.id}` }).then(
        ({ warnings }) => warnings.forEach((text) => onWarning(text)),
        () => {},
      );
    if (reply.outcome !== "needsFiles") return reply;
    for (const hash of reply.missing) {
      const parcel = parcels.get(hash);
      if (!parcel)
        throw refusal(
          "FILE_MISSING",
          `${spec.files.find(({ staged }) => staged?.sha256 === hash)?.source}, which the job ships, is gone, and the tracker no longer has it.`,
          "Put it back.",
        );
      const upload = () => ({ stream: parcel.open(), bytes: parcel.bytes });
      await connection.json({
        method: "PUT",
        path: `/files/${parcel.sha256}`,
        upload,
        signal,
        stallMs: UPLOAD_STALL_MS,
      });
    }
  }
  throw refusal(
    "STAGING_QUOTA",
    "The job's files kept being pushed out of your quota by other submissions.",
    "Submit large jobs one at a time.",
  );
}
