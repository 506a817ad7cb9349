import type { MapReduceSpec } from "../../model/spec.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import { isForTasks } from "./environment.ts";
import { homeSettings } from "../commands/home.ts";
import { translateJob } from "./streaming-job.ts";
import type { Translation } from "./translation.ts";

/** A streaming job as Hadoop's own commands submit it. Its tasks can use those commands, on the same files. */
export async function hadoopJob(translation: Translation): Promise<MapReduceSpec> {
  const spec = await translateJob(translation, true);
  const { properties } = translation;
  const ofStores = properties
    .entries()
    .filter(([name, value]) => /^d?fs\./.test(name) && isForTasks(properties, name, value));
  return {
    ...spec,
    environment: { HADOOP_USER_NAME: hadoopUser(), ...spec.environment },
    hadoopHome: { tracker: homeSettings()?.tracker ?? null, properties: Object.fromEntries(ofStores) },
  };
}
