// What workers call. These are no part of the public API.

import { z } from "zod";
import { howdahError } from "../../../model/errors.ts";
import { parseBearerToken } from "../../../net/secrets.ts";
import type { Parts } from "../../parts.ts";
import { jobId, sha256 } from "../../../protocol/schemas/common.ts";
import { WorkerConnection } from "../../workers/connection.ts";
import type { ApiApp } from "../route-helpers.ts";

export function workerRoutes(api: ApiApp, parts: Parts): void {
  const { workers, board, staging } = parts;

  api.get(
    "/worker/link",
    { websocket: true, config: { access: "worker", action: "worker.join" }, schema: { hide: true } },
    (socket, request) =>
      new WorkerConnection(socket, request.socket, request.actor, parseBearerToken(request.headers), parts).serve(),
  );

  api.get(
    "/worker/jobs/:job/files/:sha256",
    {
      config: { access: "workerSession", action: "file.fetch" },
      schema: { hide: true, params: z.object({ job: jobId, sha256 }) },
    },
    async ({ params, headers }, reply) => {
      const job = board.get(params.job)?.record.job;
      const isAssigned = [...workers.attemptsOfSession(parseBearerToken(headers))].some(
        (attempt) => attempt.job === params.job,
      );
      const shipped = job?.spec.files.find(({ staged }) => staged?.sha256 === params.sha256);
      if (!job || !isAssigned || !shipped) {
        throw howdahError(
          "ACCESS_DENIED",
          "That is no file of an attempt that was assigned to this worker.",
          "The attempt may have been stopped.",
        );
      }
      const { bytes } = shipped.staged!;
      const start = Math.min(
        Number(/^bytes=(\d{1,15})-$/.exec(headers.range ?? "")?.[1] ?? 0),
        Math.max(bytes - 1, 0),
      );
      const file = await staging.read(job.user, params.sha256, start);
      if (!file) {
        throw howdahError(
          "NOT_FOUND",
          `The staged copy of ${shipped.source} is gone from the tracker's disk.`,
          "An administrator should restart the tracker. Then submit the job again.",
        );
      }
      if (start > 0) reply.code(206).header("content-range", `bytes ${start}-${file.bytes - 1}/${file.bytes}`);
      return reply.header("content-length", file.bytes - start).send(file.stream);
    },
  );
}
