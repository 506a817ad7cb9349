// A job's page as one HTML file, which needs no tracker and no network.

import { constants, access, realpath, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

import { badOptionError, withErrorPath } from "../model/errors.ts";
import type { JobSnapshot } from "../protocol/report.ts";
import type { TrackerAccess } from "../system/env-file.ts";

import { renderPageDocument } from "../system/page-document.ts";
import { replaceFile } from "../storage/local-fs/file-operations.ts";

/** So that nobody learns only after a long job that its report has nowhere to go. */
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

export async function writeClusterJobReport(path: string, tracker: TrackerAccess, job: string): Promise<void> {
  await writeReportFile(path, await (await import("./cluster/web-ui.ts")).fetchJobSnapshots(tracker, job));
}

export async function writeReportFile(path: string, snapshots: JobSnapshot[]): Promise<void> {
  const { html } = await renderPageDocument({
    report: { version: 1, writtenAtMs: Date.now(), job: snapshots[0]!.details.id, snapshots },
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
