import type { AttemptId } from "./ids.ts";

/** Every cause for which a job or an attempt fails, and whether another attempt could end differently. */
const IS_RETRYABLE_BY_CODE = {
  BAD_OPTION: false,
  UNSUPPORTED: false,
  INPUT_MISSING: false,
  INPUT_NESTED: false,
  INPUT_UNFINISHED: false,
  INPUT_CHANGED: false,
  INPUT_CORRUPT: false,
  INPUT_ENCODING: false,
  OUTPUT_EXISTS: false,
  OUTPUT_PROTECTED: false,
  OUTPUT_DAMAGED: false,
  FILE_MISSING: false,
  ARCHIVE_BAD: false,
  CHECKSUM_MISMATCH: false,
  SOURCE_CHANGED: false,
  CACHE_TOO_SMALL: false,
  REDUCE_INPUT_LIMIT: false,
  OUT_OF_MEMORY: true,
  DOWNLOAD_FAILED: true,
  LINE_TOO_LONG: false,
  TOO_MANY_TASKS: false,
  TOO_MANY_COUNTERS: false,
  AGGREGATE_BAD_RECORD: false,
  BAD_JOB: false,
  BAD_RECORD: false,
  INPUT_UNCLEAR: false,
  DEPENDENCY_FAILED: false,
  FUNCTION_FAILED: true,
  TIME_LIMIT: true,
  PERMISSION_DENIED: false,
  CREDENTIALS_EXPIRED: false,
  STORE_REFUSED: false,
  STORE_UNAVAILABLE: true,
  PATH_NOT_SHARED: false,
  NO_ACCOUNT: false,
  STDOUT_TOO_LARGE: false,
  LOG_QUOTA: false,
  WORKER_LOST: true,
  TRACKER_RESTORED: false,
  FETCH_FAILED: true,
  FAILED_BY_REQUEST: true,
  PROGRAM_MISSING: true,
  INTERPRETER_MISSING: true,
  PROGRAM_FAILED: true,
  INPUT_UNREAD: true,
  TIMED_OUT: true,
  DISK_FULL: true,
  SCRATCH_CORRUPT: true,
  RUNNER_DIED: true,
  SYSTEM: true,
  INTERNAL: true,
} as const;

/** Every cause for which a request is refused, and the HTTP status that goes with it. */
const HTTP_STATUS_BY_CODE = {
  BAD_REQUEST: 400,
  UNAUTHENTICATED: 401,
  ACCESS_DENIED: 403,
  CROSS_SITE: 403,
  USER_MISMATCH: 403,
  QUEUE_DENIED: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  KEY_CONFLICT: 409,
  QUEUE_STOPPED: 409,
  QUEUE_FULL: 409,
  TOO_MANY_WAITING: 409,
  STAGING_QUOTA: 409,
  SPECS_QUOTA: 409,
  JOIN_REFUSED: 409,
  LOG_GONE: 410,
  REQUEST_TOO_LARGE: 413,
  SPEC_TOO_LARGE: 413,
  QUEUE_UNKNOWN: 422,
  MEMORY_OVER_LIMIT: 422,
  OVER_QUEUE_MAXIMUM: 422,
  TOO_MANY_TASKS: 422,
  BAD_CONFIG: 422,
  BAD_CREDENTIALS: 422,
  RATE_LIMITED: 429,
  UNAVAILABLE: 503,
  TRACKER_DISK_FULL: 507,
} as const;

/** Codes for problems that are found before there is a job or a request. */
const SETUP_ERROR_CODES = ["UNTRUSTED", "FOLDER_UNUSABLE"] as const;

export type ErrorCode =
  keyof typeof IS_RETRYABLE_BY_CODE | keyof typeof HTTP_STATUS_BY_CODE | (typeof SETUP_ERROR_CODES)[number];

export const ERROR_CODES = [
  ...Object.keys({ ...IS_RETRYABLE_BY_CODE, ...HTTP_STATUS_BY_CODE }),
  ...SETUP_ERROR_CODES,
] as ErrorCode[];

export function httpStatusOf(code: ErrorCode): number {
  return (HTTP_STATUS_BY_CODE as Partial<Record<ErrorCode, number>>)[code] ?? 500;
}

/** An error as plain JSON, in the form that users see. Scripts match the code, and people read the rest. */
export interface Failure {
  code: ErrorCode;
  message: string;
  /** What to do about the failure. */
  remedy: string;
  /** The end of what the program wrote to stderr. */
  stderr?: string;
  /** Where in the job's own code the error was thrown. */
  stack?: string;
  exitCode?: number;
}

/**
 * A failure with the hints by which Howdah's own processes decide what to retry. `toPublicFailure` removes them.
 * @internal
 */
export interface InternalFailure extends Failure {
  /** The map whose output could not be read. That map must run again, and the reader is not to blame. */
  damagedMap?: AttemptId;
  /** The worker could not set the attempt up, so none of the attempt has run. */
  isWorkersFault?: boolean;
  /** The tracker is not the leader, and did nothing with the request. */
  isStandby?: boolean;
  /** The database went away during a commit, so the request may have been carried out. */
  isInDoubt?: boolean;
}

/** @internal */
export function toPublicFailure(failure: InternalFailure): Failure {
  const { damagedMap: _map, isWorkersFault: _fault, isStandby: _standby, isInDoubt: _doubt, ...shown } = failure;
  return shown;
}

/** The error that Howdah throws for every problem that has an error code. */
export class HowdahError extends Error {
  override readonly name = "HowdahError";
  readonly failure: Failure;

  constructor(code: ErrorCode, message: string, details: Omit<Failure, "code" | "message">);
  /** @internal */
  // oxlint-disable-next-line typescript/unified-signatures -- Only the first signature is published.
  constructor(code: ErrorCode, message: string, details: Omit<InternalFailure, "code" | "message">);
  constructor(code: ErrorCode, message: string, details: Omit<InternalFailure, "code" | "message">) {
    super(message);
    this.failure = { code, message, ...details };
  }

  get code(): ErrorCode {
    return this.failure.code;
  }

  get remedy(): string {
    return this.failure.remedy;
  }

  /**
   * The same object as `failure`, with its hints.
   * @internal
   */
  get internalFailure(): InternalFailure {
    return this.failure;
  }
}

export function howdahError(code: ErrorCode, message: string, remedy: string): HowdahError {
  return new HowdahError(code, message, { remedy });
}

/** @internal */
export function errorFromFailure(failure: InternalFailure): HowdahError {
  return new HowdahError(failure.code, failure.message, failure);
}

export function hasErrorCode(error: unknown, ...codes: ErrorCode[]): error is HowdahError {
  return error instanceof HowdahError && codes.includes(error.code);
}

export function badOptionError(message: string, remedy: string): HowdahError {
  return new HowdahError("BAD_OPTION", message, { remedy });
}

export function badJobError(message: string, remedy: string): HowdahError {
  return new HowdahError("BAD_JOB", message, { remedy });
}

export function unsupportedError(what: string, remedy: string): HowdahError {
  return new HowdahError("UNSUPPORTED", `Howdah does not support ${what}.`, { remedy });
}

/**
 * Whether another attempt could succeed. A refused request is not in `IS_RETRYABLE_BY_CODE` and is retryable,
 * because the tracker may grant it next time.
 */
export function isRetryableFailure({ code }: Failure): boolean {
  return (IS_RETRYABLE_BY_CODE as Partial<Record<ErrorCode, boolean>>)[code] ?? true;
}

/**
 * Whether the worker cannot run this job at all, although another worker might.
 * @internal
 */
export function isWorkerSetupFailure({ code, isWorkersFault = false }: InternalFailure): boolean {
  return isWorkersFault || code === "PATH_NOT_SHARED" || code === "NO_ACCOUNT" || code === "CACHE_TOO_SMALL";
}

/** The code of an error from the operating system, such as `ENOENT`. */
export function systemErrorCode(error: unknown): string | undefined {
  if (error instanceof HowdahError) return undefined;
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Converts any thrown value to a failure. Only a bug in Howdah itself keeps its stack. */
export function toFailure(error: unknown): Failure {
  if (error instanceof HowdahError) return error.failure;
  if (error instanceof Error && "syscall" in error) return systemErrorToFailure(error);
  return {
    code: "INTERNAL",
    message: `Howdah itself failed: ${error instanceof Error ? error.stack : String(error)}`,
    remedy: "This is a bug. Please report it, with the command that you ran.",
  };
}

/** Adds the path to a system error, because errors from a file descriptor do not name their file. */
export function withErrorPath(error: unknown, path: string): unknown {
  return error instanceof Error && "syscall" in error ? Object.assign(error, { path }) : error;
}

function systemErrorToFailure(error: Error): Failure {
  const path = "path" in error ? String(error.path) : "a file";
  switch (systemErrorCode(error)) {
    case "ENOSPC":
    case "EDQUOT":
      return {
        code: "DISK_FULL",
        message: `The disk is full: there is no space left to write ${path}.`,
        remedy:
          "Free some space there, or choose a larger disk. Intermediate data goes to a local job's --scratch DIR, or a worker's --dir.",
      };
    case "EACCES":
    case "EPERM":
    case "EROFS":
      return {
        code: "PERMISSION_DENIED",
        message: `Permission to use ${path} was denied (${systemErrorCode(error)}).`,
        remedy: "Check its owner and mode, and those of the folders above it, or choose another path.",
      };
    case "EMFILE":
      return {
        code: "SYSTEM",
        message: `Too many files are open to open ${path}.`,
        remedy: "Raise the limit with `ulimit -n`.",
      };
    default:
      return {
        code: "SYSTEM",
        message: `The system reported an error on ${path}: ${error.message}`,
        remedy: "Check that path and its disk, then run the job again.",
      };
  }
}
