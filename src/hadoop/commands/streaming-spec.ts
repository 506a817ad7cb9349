import type { MapReduceSpec } from "../../model/spec.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import { isExportedToTasks } from "../streaming/environment.ts";
import { readHomeSettings } from "../home/home-settings.ts";
import { findJavaHome } from "../java/layout.ts";
import { NeedsJavaError } from "../compatibility/needs-java.ts";
import { findPossibleStageClass } from "../streaming/java-classes.ts";
import { translateStreamingJob } from "../streaming/streaming-job.ts";
import type { TranslationContext } from "../streaming/translation-context.ts";

/** A job that Hadoop's own streaming jar must run. `reason` is the part of it that needs Java. */
interface JobForJava {
  kind: "needsJava";
  home: string;
  reason: string;
}

/** Translates a job, unless it needs Java and the Hadoop home has Java. */
export async function translateOrChooseJava(context: TranslationContext): Promise<MapReduceSpec | JobForJava> {
  const home = findJavaHome();
  if (!home) return translateHadoopCommandJob(context);
  const stageClass = findPossibleStageClass(context.args);
  if (stageClass) return { kind: "needsJava", home, reason: `${stageClass}, which may be a class in -libjars` };
  // The warnings are held back, because most of them would be false for a job that runs in Java.
  const warnings: string[] = [];
  try {
    return await translateHadoopCommandJob({ ...context, warn: (text) => warnings.push(text) });
  } catch (error) {
    if (!(error instanceof NeedsJavaError)) throw error;
    warnings.length = 0;
    return { kind: "needsJava", home, reason: error.reason };
  } finally {
    for (const text of warnings) context.warn(text);
  }
}

/** Builds the spec for `mapred streaming`. The job's tasks get a Hadoop home too, with the same file systems. */
async function translateHadoopCommandJob(context: TranslationContext): Promise<MapReduceSpec> {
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
