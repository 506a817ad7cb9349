// The web page is one HTML document, with its script and its styles inside. A report is the same, with a job inside
// too.

import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { JobReport } from "../protocol/report.ts";
import { packageFilePath } from "./package-files.ts";

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="7" fill="#4f46c9"/><path d="M16 5c1.5 3.5 9 4 9 9.5H7C7 9 14.5 8.5 16 5zM8.5 16h3v6h-3zm12 0h3v6h-3zM6 23h20v3.5H6z" fill="#fff"/></svg>`;

const cspHashOf = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/**
 * `policy` is a Content Security Policy that allows only this script and these styles. A report may make no
 * requests.
 */
export async function renderPageDocument(
  data: { report: JobReport } | { trackers: string[] },
): Promise<{ html: string; policy: string }> {
  const [code, styles] = await Promise.all([
    readFile(packageFilePath("web/page.js"), "utf8"),
    readFile(packageFilePath("web/page.css"), "utf8"),
  ]);
  // An HTML parser acts on `</script` and `<!--` even inside a script's strings.
  const script = code.replace(/<(?=\/script|!--)/gi, "\\x3C");
  const policy = [
    "default-src 'none'",
    `script-src ${cspHashOf(script)}`,
    `style-src ${cspHashOf(styles)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    ...("trackers" in data ? [["connect-src 'self'", ...data.trackers].join(" ")] : []),
  ].join("; ");
  const html = [
    "<!doctype html>",
    '<html lang="en">',
    "<head>",
    '<meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="${policy}">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    '<meta name="referrer" content="no-referrer">',
    "<title>Howdah</title>",
    `<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">`,
    `<style>${styles}</style>`,
    "</head>",
    "<body>",
    '<div id="page"><noscript>This page needs JavaScript.</noscript></div>',
    ...Object.entries(data).map(
      ([id, value]) =>
        `<script type="application/json" id="${id}">${JSON.stringify(value).replaceAll("<", "\\u003c")}</script>`,
    ),
    `<script>${script}</script>`,
    "</body>",
    "</html>",
    "",
  ].join("\n");
  return { html, policy };
}
