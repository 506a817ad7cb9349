import { mapConcurrently } from "../../util/concurrency.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { BlockLocation } from "../../storage/store.ts";
import { jobStores } from "../job-stores.ts";

const MAX_CONCURRENT_LOOKUPS = 16;

/**
 * Sets each split's `hosts` to those of the HDFS block that holds the split's middle. Data locality only improves
 * placement, so a failed lookup is ignored.
 */
export async function locateSplits(splits: InputSplit[], onProgress: () => void): Promise<void> {
  const blocks = new Map<string, BlockLocation[] | undefined>();
  const files = new Map(splits.map(({ file }) => [file.path, file]));
  await mapConcurrently(files.values(), MAX_CONCURRENT_LOOKUPS, async (file) => {
    blocks.set(file.path, await jobStores.at(file.path).getBlockLocations?.(file));
    onProgress();
  }).catch(() => {}); // Locations only guide placement, so a job can run without them.
  for (const split of splits) {
    const middle = split.start + split.length / 2;
    split.hosts = blocks.get(split.file.path)?.findLast(({ start }) => start <= middle)?.hosts;
  }
}
