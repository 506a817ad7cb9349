// The routes that workers call, which are not part of the public API.

import { z } from "zod";
import { howdahError } from "../../../model/errors.ts";
import { parseBearerToken } from "../../../net/secrets.ts";
import { jobId, sha256 } from "../../../protocol/schemas/common.ts";
import type { LiveJobRegistry } from "../../jobs/live-jobs.ts";
import type { StagingArea } from "../../staging/staging-area.ts";
import type { AcceptedSocket } from "../../worker-link/connection.ts";
import type { WorkerRegistry } from "../../workers/registry.ts";
import type { ApiApp } from "../route-helpers.ts";

interface WorkerRouteDependencies {
  workers: WorkerRegistry;
  liveJobs: LiveJobRegistry;
  staging: StagingArea;
  acceptWorker: (accepted: AcceptedSocket) => void;
}

export function workerRoutes(
  api: ApiApp,
  { workers, liveJobs, staging, acceptWorker }: WorkerRouteDependencies,
): void {
  api.get(
    "/worker/link",
    { websocket: true, config: { access: "worker", action: "worker.join" }, schema: { hide: true } },
    (socket, request) =>
      acceptWorker({
        socket,
        rawSocket: request.socket,
        actor: request.actor,
        token: parseBearerToken(request.headers),
      }),
  );

  api.get(
    "/worker/jobs/:job/files/:sha256",
    {
      config: { access: "workerSession", action: "file.fetch" },
      schema: { hide: true, params: z.object({ job: jobId, sha256 }) },
    },
    async ({ params, headers }, reply) => {
      const job = liveJobs.get(params.job)?.record.job;
      const isAssigned = [...workers.attemptsOfSession(parseBearerToken(headers))].some(
        (attempt) => attempt.job === params.job,
      );
      const shipped = job?.spec.files.find(({ staged }) => staged?.sha256 === params.sha256);
      if (!job || !isAssigned || !shipped?.staged) {
        throw howdahError(
          "ACCESS_DENIED",
          "That is no file of an attempt that was assigned to this worker.",
          "The attempt may have been stopped.",
        );
      }
      // A worker that resumes a download asks for the rest of the file, and never for any other kind of range.
      const [, requestedStart = 0] = /^bytes=(\d{1,15})-$/.exec(headers.range ?? "") ?? [];
      const start = Math.min(Number(requestedStart), Math.max(shipped.staged.bytes - 1, 0));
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
