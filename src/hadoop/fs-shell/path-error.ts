import { HowdahError, systemErrorCode } from "../../model/errors.ts";

/** An error about one path, in Hadoop's words. The command reports it, and continues with the next path. */
export class PathError extends Error {
  constructor(path: string | { displayPath: string }, problem: string) {
    super(`\`${typeof path === "string" ? path : path.displayPath}': ${problem}`);
  }
}

export const NO_SUCH_FILE = "No such file or directory";

const ERRNO_MESSAGES: Record<string, string> = {
  EACCES: "Permission denied",
  EPERM: "Operation not permitted",
  EROFS: "Read-only file system",
  ENOSPC: "No space left on device",
  EDQUOT: "Disk quota exceeded",
  ENOENT: NO_SUCH_FILE,
  ENOTDIR: "Is not a directory",
  EISDIR: "Is a directory",
  EEXIST: "File exists",
  ELOOP: "Too many levels of symbolic links",
  ENAMETOOLONG: "File name too long",
};

/** Returns null for an error that is not about a path. */
export function toPathError(displayPath: string, error: unknown): PathError | null {
  if (error instanceof PathError) return error;
  if (error instanceof HowdahError) return new PathError(displayPath, `${error.message} ${error.remedy}`);
  const code = systemErrorCode(error);
  return code && "syscall" in (error as Error)
    ? new PathError(displayPath, ERRNO_MESSAGES[code] ?? (error as Error).message)
    : null;
}
