// A rename on S3 is a copy, so the runner copies a job's files into place many at a time, and not the JVM one by one.

import type { WinningAttempt } from "../../../model/attempts/task-work.ts";
import { joinLocation } from "../../../model/files/locations.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { fileDamagedError } from "../../../storage/commit/claim-errors.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type StoreEntry } from "../../../storage/store.ts";
import { mapConcurrently } from "../../../util/concurrency.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { jobStores } from "../../job-stores.ts";
import { ATTEMPTS_FOLDER, isEmptyFolder } from "./output-folder.ts";
import { whileReportingProgress } from "./task-stores.ts";

/**
 * Publishes the winners' files if the output is in an object store, and returns what the JVM must still publish. The
 * originals stay until the committer removes _temporary, so a commit that fails can copy them again.
 */
export async function publishObjects(
  context: AttemptContext<JavaSpec>,
  winners: WinningAttempt[],
  isRepeated: boolean,
): Promise<WinningAttempt[]> {
  const output = context.spec.output?.path;
  const store = output === undefined ? null : jobStores.at(output);
  const copier = store?.objectCopier;
  if (output === undefined || !copier) return winners;
  const copies = winners.flatMap(({ attempt, files }) =>
    files.filter((file) => !isEmptyFolder(file)).map(({ name, size }) => ({ attempt, name, size })),
  );
  await whileReportingProgress(context, () =>
    mapConcurrently(copies, MAX_CONCURRENT_STORE_REQUESTS, async ({ attempt, name, size }) => {
      const source = joinLocation(output, ATTEMPTS_FOLDER, attempt, name);
      const target = joinLocation(output, name);
      if (hasSize(await store.stat(source), size)) await copier.copyFile(source, target);
      else if (!isRepeated || !hasSize(await store.stat(target), size)) throw fileDamagedError(source, size);
    }),
  );
  return winners.map(({ attempt, files }) => ({ attempt, files: files.filter(isEmptyFolder) }));
}

const hasSize = (entry: StoreEntry | null, size: number) => entry?.kind === "file" && entry.size === size;
