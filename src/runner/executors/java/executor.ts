import type { JavaSpec } from "../../../model/spec.ts";
import type { Executor } from "../executor.ts";

const loadLifecycle = () => import("./lifecycle.ts");
const loadTasks = () => import("./tasks.ts");

/** Runs the jobs of Hadoop's Java client, with Hadoop's own task classes in a JVM that the runner keeps. */
export const javaExecutor: Executor<JavaSpec> = {
  plan: async (context) => (await loadLifecycle()).planJavaJob(context),
  map: async (context, work) => (await loadTasks()).runJavaMap(context, work),
  reduce: async (context, work) => (await loadTasks()).runJavaReduce(context, work),
  command: null,
  commit: async (context, work) => (await loadLifecycle()).commitJavaJob(context, work),
  abort: async (context, work) => (await loadLifecycle()).abortJavaJob(context, work),
};
