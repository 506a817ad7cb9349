// The stores for which a Java job gets credentials. Its code may open any path, so its inputs and output are not all.

import { attachStoreCredentials, findStoreAccesses } from "../../../client/store-credentials.ts";
import { hasErrorCode } from "../../../model/errors.ts";
import { DEFAULT_FS_ROOT, storeKindOf } from "../../../model/files/locations.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import type { StoreAccessMap } from "../../../model/store-access.ts";
import { HadoopProperties } from "../../conf/properties.ts";
import { FS_ROOT_PROPERTY } from "../site-view.ts";

const URL_ROOT_PATTERN = /\b[a-z\d]+:\/\/[\w.-]*\w(:\d+)?/g;

export function toHadoopProperties(
  values: Record<string, string>,
  warn: (text: string) => void = () => {},
): HadoopProperties {
  const properties = new HadoopProperties(warn);
  for (const [name, value] of Object.entries(values)) properties.set(name, value, { isSite: true });
  return properties;
}

/**
 * Adds the stores that the job's paths are on, that its driver has used, that its own properties name, and the default
 * file system. `chosen` has the job's properties without Hadoop's defaults.
 */
export async function attachJobStores(
  spec: JavaSpec,
  { chosen, site, driverRoots }: { chosen: HadoopProperties; site: HadoopProperties; driverRoots: string[] },
): Promise<JavaSpec> {
  const attached = await attachStoreCredentials(spec, { properties: chosen });
  const namingValues = chosen
    .entries()
    .filter(
      ([name]) => ["fs.defaultFS", FS_ROOT_PROPERTY].includes(name) || chosen.getRaw(name) !== site.getRaw(name),
    );
  const namedRoots = namingValues.flatMap(([, value]) => value.match(URL_ROOT_PATTERN) ?? []);
  let stores: StoreAccessMap = attached.stores ?? {};
  for (const root of new Set([...driverRoots, ...namedRoots])) {
    if (root === DEFAULT_FS_ROOT || storeKindOf(root) === null) continue;
    try {
      stores = await findStoreAccesses([root], chosen, stores);
    } catch (error) {
      // The job may never open this store.
      if (!hasErrorCode(error, "BAD_OPTION", "UNSUPPORTED")) throw error;
    }
  }
  // The driver and its later jobs use the same delegation token, so the end of one job must not cancel it.
  for (const access of Object.values(stores)) if (access.kind === "hdfs") access.keepsToken = true;
  return Object.keys(stores).length > 0 ? { ...attached, stores } : attached;
}
