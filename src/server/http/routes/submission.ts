import { z } from "zod";
import { MAX_SPEC_BYTES } from "../../../model/limits.ts";
import { jobIdReservation, submitReply, submitRequest } from "../../../protocol/schemas/api.ts";
import { sha256 } from "../../../protocol/schemas/common.ts";
import type { JobIdIssuer } from "../../admission/job-id-issuer.ts";
import {
  submissionAuditAction,
  describeSubmission,
  type SubmissionService,
} from "../../admission/submission-service.ts";
import type { UserStore } from "../../auth/user-store.ts";
import type { StagingArea } from "../../staging/staging-area.ts";
import { badRequestError } from "../error-handler.ts";
import { responseSchemas, callerOf, emptyResponse, type ApiApp } from "../route-helpers.ts";

interface SubmissionRouteDependencies {
  submissions: SubmissionService;
  jobIds: JobIdIssuer;
  staging: StagingArea;
  users: UserStore;
}

export function submissionRoutes(
  api: ApiApp,
  { submissions, jobIds, staging, users }: SubmissionRouteDependencies,
): void {
  api.post(
    "/job-ids",
    {
      config: { action: "job.reserve" },
      schema: {
        summary: "Reserve an id for a job that the caller will submit",
        response: responseSchemas(jobIdReservation),
      },
    },
    (request) => jobIds.reserve(callerOf(request)),
  );

  api.post(
    "/jobs",
    {
      bodyLimit: MAX_SPEC_BYTES,
      config: { action: "job.submit", tooLargeCode: "SPEC_TOO_LARGE" },
      schema: {
        summary: "Submit a job, or a pipeline with all of its steps",
        body: submitRequest,
        response: responseSchemas(submitReply),
      },
    },
    async (request) => {
      const { body } = request;
      const { user, address } = callerOf(request);
      request.subject = {
        action: submissionAuditAction(body),
        detail: describeSubmission(body),
        queue: body.spec.queue,
      };
      if (body.reservation && (body.key !== undefined || body.retryFailed || body.spec.kind === "pipeline"))
        throw badRequestError("a reserved id cannot be used with a key, with retryFailed or for a pipeline");
      // The user may have been changed or removed while the body arrived.
      return submissions.submit({ user: users.getUser(user.name), address }, body);
    },
  );

  api.addContentTypeParser("application/octet-stream", (_request, _body, done) => done(null));

  api.put(
    "/files/:sha256",
    {
      config: { action: "file.stage" },
      schema: {
        summary: "Stage a file for the caller's jobs. The body is its bytes, as application/octet-stream",
        params: z.object({ sha256 }),
        response: responseSchemas(emptyResponse),
      },
    },
    async (request) => {
      const { "content-length": length, "content-type": type } = request.headers;
      if (length === undefined || type !== "application/octet-stream") {
        throw badRequestError("a file needs a Content-Length, and the type application/octet-stream");
      }
      await staging.receive(callerOf(request).user.name, request.params.sha256, Number(length), request.raw);
      request.raw.resume(); // The body is unread if the tracker already had the file.
      return {};
    },
  );
}
