// Hadoop's input formats skip the hidden files of an output that is still being written, and so would silently read
// none or only some of its data.

import { hasErrorCode } from "../../../model/errors.ts";
import { joinLocation } from "../../../model/files/locations.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { INTERACTIVE_RETRY_POLICY } from "../../../client/store-credentials.ts";
import { expandGlob } from "../../../storage/listing/globs.ts";
import { UnfinishedOutputGuard } from "../../../storage/listing/unfinished-output-guard.ts";
import { isHiddenName } from "../../../storage/output-layout.ts";
import { StoreRegistry } from "../../../storage/store-registry.ts";
import type { Store } from "../../../storage/store.ts";

/** Throws `INPUT_UNFINISHED` if one of the job's inputs is, or is in, another job's unfinished output. */
export async function refuseUnfinishedInputs(spec: JavaSpec, isRecursive: boolean): Promise<void> {
  const guard = new UnfinishedOutputGuard(spec.output?.path);

  async function checkFolder(store: Store, folder: string): Promise<void> {
    const children = await store.list(folder);
    await guard.checkFolder(
      store,
      folder,
      children.map(({ name }) => name),
    );
    if (!isRecursive) return;
    for (const { name, entry } of children.filter((child) => !isHiddenName(child.name))) {
      const path = joinLocation(folder, name);
      if ((entry ?? (await store.stat(path)))?.kind === "folder") await checkFolder(store, path);
    }
  }

  async function checkPattern(store: Store, pattern: string): Promise<void> {
    for (const { kind, path } of await guard.searchAndCheck(store, (lister) => expandGlob(lister, pattern))) {
      await guard.checkAncestors(store, path);
      if (kind === "folder") await checkFolder(store, path);
    }
  }

  const stores = await new StoreRegistry().add(spec.stores ?? {}, INTERACTIVE_RETRY_POLICY);
  try {
    for (const pattern of spec.inputs) {
      await checkPattern(stores.at(pattern), pattern).catch((error: unknown) => {
        // The job's own input format may read the text in another way, and has already found its splits.
        if (!hasErrorCode(error, "BAD_OPTION", "PERMISSION_DENIED")) throw error;
      });
    }
  } finally {
    stores.close();
  }
}
