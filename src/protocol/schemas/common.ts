// The schemas of this folder validate everything that reaches the tracker, and generate its OpenAPI document. This
// file has the pieces that the others share.

import { z } from "zod";
import { ERROR_CODES, type Failure, type InternalFailure } from "../../model/errors.ts";
import { isAttemptId, isJobId } from "../../model/ids.ts";
import {
  ACL_ENTRY_PATTERN,
  ACL_ENTRY_DESCRIPTION,
  NAME_PATTERN,
  NAME_DESCRIPTION,
  RESOURCE_NAME_PATTERN,
  RESOURCE_NAME_DESCRIPTION,
} from "../../model/name-patterns.ts";
import { PRIORITIES } from "../../model/spec.ts";

const MAX_ACL_ENTRIES = 1000;
const MAX_RESOURCES = 32;

/** The key of the JSON Schema annotation that keeps a field out of the OpenAPI document. */
export const INTERNAL_FIELD_MARK = "x-internal";

/** Marks a field that only Howdah's own client sends or reads. Such a field may change in any release. */
export const internal = <Schema extends z.ZodType>(schema: Schema): Schema =>
  schema.meta({ [INTERNAL_FIELD_MARK]: true });

export const count = z.int().min(0);
export const name = z.string().regex(NAME_PATTERN, `must be ${NAME_DESCRIPTION}`);
export const sha256 = z.string().regex(/^[\da-f]{64}$/, "must be a SHA-256 hash in lower-case hex");
export const acl = z
  .array(z.string().regex(ACL_ENTRY_PATTERN, `must be ${ACL_ENTRY_DESCRIPTION}`))
  .max(MAX_ACL_ENTRIES);
const resourceName = z.string().regex(RESOURCE_NAME_PATTERN, `must be ${RESOURCE_NAME_DESCRIPTION}`);
export const resources = z
  .record(resourceName, count)
  .refine(
    (amounts) => Object.keys(amounts).length <= MAX_RESOURCES,
    `must name at most ${MAX_RESOURCES} resources`,
  );
export const priority = z.enum(PRIORITIES);
export const jobId = z
  .templateLiteral(["job_", z.string()], "must be a job's id")
  .refine(isJobId, "must be a job's id");
export const attemptId = z
  .templateLiteral(["attempt_", z.string()], "must be an attempt's id")
  .refine(isAttemptId, "must be an attempt's id");

/** Free text that is stored in a column of its own. No database keeps a zero byte or half a surrogate pair intact. */
export const storableText = (maxLength: number) =>
  z
    .string()
    .max(maxLength)
    .refine((text) => !/[\0\p{Cs}]/u.test(text), "must be text, with no zero byte");

export const failure = z.object({
  code: z.enum(ERROR_CODES),
  message: z.string(),
  remedy: z.string(),
  stderr: z.string().optional(),
  stack: z.string().optional(),
  exitCode: z.int().optional(),
}) satisfies z.ZodType<Failure>;

/** An attempt's failure as its worker reports it. */
export const attemptFailure = failure.extend({
  damagedMap: attemptId.optional(),
  isWorkersFault: z.boolean().optional(),
}) satisfies z.ZodType<InternalFailure>;

export const counters = z.array(z.tuple([z.string(), z.string(), z.string().regex(/^-?\d{1,40}$/)]));

/** Describes the first validation problem, and the path to it. */
export function describeIssue([issue]: readonly { path: PropertyKey[]; message: string }[]): string {
  const place = issue!.path.map(String).join(".").slice(0, 200);
  return `${place ? `${place}: ` : ""}${issue!.message.slice(0, 300)}`;
}
