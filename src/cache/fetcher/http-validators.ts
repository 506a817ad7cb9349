// Which headers of an HTTP response prove its version. RFC 9110, section 8.8, has the rules.

import type { IncomingHttpHeaders } from "node:http";

/**
 * Last-Modified counts whole seconds, and may come from another clock than Date does. So a file that was modified this
 * recently may change again and keep that time.
 */
const SETTLED_AFTER_MS = 60_000;

/** A value that differs between any two versions of a URL, or null if the response has none. */
export function findStrongValidator(headers: IncomingHttpHeaders, bytes: number | null): string | null {
  const { etag, date = "", "last-modified": modified = "" } = headers;
  const isSettled = Date.parse(date) - Date.parse(modified) >= SETTLED_AFTER_MS;
  // nginx's ETag is `"MTIME-SIZE"` in hex, so it is no better evidence than Last-Modified.
  const isDerivedFromTime = etag?.startsWith(`"${(Date.parse(modified) / 1000).toString(16)}-`);
  if (etag && !etag.startsWith("W/") && (isSettled || !isDerivedFromTime)) return etag;
  return isSettled ? `${modified} ${bytes}` : null;
}
