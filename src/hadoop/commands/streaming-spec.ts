import type { MapReduceSpec } from "../../model/spec.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import { isExportedToTasks } from "../streaming/environment.ts";
import { readHomeSettings } from "../home/home-settings.ts";
import { translateStreamingJob } from "../streaming/streaming-job.ts";
import type { TranslationContext } from "../streaming/translation-context.ts";

/** Builds the spec for `mapred streaming`. The job's tasks get a Hadoop home too, with the same file systems. */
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
