import { mapAtOnce } from "../../util/deferred.ts";
import type { Split } from "../../model/work.ts";
import type { Block } from "../../storage/store.ts";
import { jobStores } from "../job-stores.ts";

const FILES_AT_ONCE = 16;

/** Gives each split the hosts of the block that its middle is in. That only helps placement, so it cannot fail a job. */
export async function locateSplits(splits: Split[], onProgress: () => void): Promise<void> {
  const blocks = new Map<string, Block[] | undefined>();
  const files = new Map(splits.map(({ file }) => [file.path, file]));
  await mapAtOnce(files.values(), FILES_AT_ONCE, async (file) => {
    blocks.set(file.path, await jobStores.at(file.path).blocksOf?.(file));
    onProgress();
  }).catch(() => {});
  for (const split of splits) {
    const middle = split.start + split.length / 2;
    split.hosts = blocks.get(split.file.path)?.findLast(({ start }) => start <= middle)?.hosts;
  }
}
