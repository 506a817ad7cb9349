// Writes a job's web page as one HTML file, which needs no tracker and no network.

import { constants, access, realpath, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { badOptionError, withErrorPath } from "../model/errors.ts";
import type { JobSnapshot } from "../protocol/report.ts";
import { assertDefined } from "../util/assert.ts";
import { renderPageDocument } from "../system/page-document.ts";
import { replaceFile } from "../storage/local-fs/file-operations.ts";

/**
 * Checks the path before the job starts, so that nobody learns only after a long job that its report has nowhere to
 * go.
 */
export async function checkReportPath(path: string): Promise<void> {
  if (path === "") throw badOptionError("The report has no file name.", "Check for a variable that is not set.");
  const existing = await stat(path).catch(() => null);
  if (existing?.isDirectory() || path.endsWith("/"))
    throw badOptionError(
      `The report cannot be written to ${path}, which is a folder.`,
      "Name a file, such as report.html.",
    );
  const folder = dirname(path);
  if (!(await stat(folder).catch(() => null))?.isDirectory())
    throw badOptionError(
      `The report cannot be written to ${path}: there is no folder ${folder}.`,
      "Make that folder, or choose another place.",
    );
  await access(existing ? path : folder, constants.W_OK).catch(() => {
    throw badOptionError(`The report cannot be written to ${path}: permission is denied.`, "Choose another place.");
  });
}

/** The first snapshot is the job's, and any others are those of its steps. */
export async function writeReportFile(path: string, snapshots: JobSnapshot[]): Promise<void> {
  const job = assertDefined(snapshots[0], "a report has the snapshot of its job").details.id;
  const { html } = await renderPageDocument({
    report: { version: 1, writtenAtMs: Date.now(), job, snapshots },
  });
  const existing = await stat(path).catch(() => null);
  // A pipe or a device is written to, and not replaced. An earlier report is kept until the new one is whole.
  if (existing && !existing.isFile()) return writeFile(path, html);
  const target = existing ? await realpath(path) : path;
  try {
    replaceFile(target, html, { mode: existing?.mode });
  } catch (error) {
    throw withErrorPath(error, path);
  }
}
