import type { MapReduceSpec } from "../../model/spec.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import { isExportedToTasks } from "../streaming/environment.ts";
import { readHomeSettings } from "../home/home-settings.ts";
import { translateStreamingJob } from "../streaming/streaming-job.ts";
import type { TranslationContext } from "../streaming/translation-context.ts";

/** A streaming job as Hadoop's own commands submit it. Its tasks can use those commands, on the same files. */
export async function translateHadoopCommandJob(context: TranslationContext): Promise<MapReduceSpec> {
  const spec = await translateStreamingJob(context, true);
  const { properties } = context;
  const storeProperties = properties
    .entries()
    .filter(([name, value]) => /^d?fs\./.test(name) && isExportedToTasks(properties, name, value));
  return {
    ...spec,
    environment: { HADOOP_USER_NAME: hadoopUser(), ...spec.environment },
    hadoopHome: { tracker: readHomeSettings()?.tracker ?? null, properties: Object.fromEntries(storeProperties) },
  };
}
