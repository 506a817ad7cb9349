// The HTTP routes by which reduce tasks fetch map output from a worker. All are under /v1/jobs/JOB.

import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { howdahError } from "../../model/errors.ts";
import { isAttemptId, type AttemptId, type JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import { SegmentPacker } from "./packer/packer.ts";
import { sendPartition, sendRange } from "./send-map-output.ts";

const JOB_PATH = /^\/v1\/jobs\/(job_\d+_\d+)(?=\/)/;
const PARTITION_ROUTE = /^POST \/partitions\/(\d{1,5})(?:\?upTo=(\d{1,15}))?$/;
const RANGE_ROUTE = /^GET \/maps\/(\w+)\?offset=(\d{1,15})&length=(\d{1,15})$/;
/** Room for the attempt id of every map of the largest job. */
const MAX_BODY_BYTES = 16 * MiB;

/** The job whose map output a request asks for. Undefined if the request is not for the shuffle. */
export function shuffleJobOf(request: IncomingMessage): JobId | undefined {
  return JOB_PATH.exec(request.url ?? "")?.[1] as JobId | undefined;
}

/** Serves map output. The caller checks the job's shuffle token first, and ends the response afterwards. */
export class ShuffleHandler {
  readonly #packer = new SegmentPacker();

  /** `folder` holds the job's map outputs. Resolves to false, with nothing sent, if no route matches. */
  async handle(folder: string, request: IncomingMessage, response: ServerResponse): Promise<boolean> {
    const route = `${request.method} ${request.url?.replace(JOB_PATH, "")}`;

    const [, partition, upToBytes = Infinity] = PARTITION_ROUTE.exec(route) ?? [];
    if (partition !== undefined) {
      const maps = await readMapIds(request);
      const wanted = { maps, partition: Number(partition), upToBytes: Number(upToBytes) };
      await sendPartition(this.#packer, folder, wanted, response);
      return true;
    }

    const [, map = "", offset, length] = RANGE_ROUTE.exec(route) ?? [];
    if (!isAttemptId(map)) return false;
    await sendRange(folder, map, Number(offset), Number(length), response);
    return true;
  }

  close(): void {
    this.#packer.close();
  }
}

async function readMapIds(request: IncomingMessage): Promise<AttemptId[]> {
  const fits = Number(request.headers["content-length"] ?? Infinity) <= MAX_BODY_BYTES;
  const maps = fits ? await json(request).catch(() => null) : null;
  if (Array.isArray(maps) && maps.every((map) => typeof map === "string" && isAttemptId(map))) return maps;
  throw howdahError(
    "BAD_REQUEST",
    "The body is not a list of attempts, with its length stated.",
    "Send a JSON array of ids.",
  );
}
