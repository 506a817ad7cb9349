// Runs an attempt in the runner's JVM, and decides when that JVM must be replaced.

import { delimiter, join } from "node:path";
import type { BridgeCalls } from "../../../jvm/bridge.ts";
import { findJavaTool } from "../../../jvm/java-tools.ts";
import { expandTaskJvmOptions } from "../../../jvm/jvm-options.ts";
import { withUnicodeFileNames } from "../../../jvm/locale.ts";
import { openPackageOptions } from "../../../jvm/module-options.ts";
import type { BridgeValue } from "../../../jvm/value-codec.ts";
import { toFailure } from "../../../model/errors.ts";
import { attemptProcessTag, attemptSerialOf, PROCESS_TAG_VARIABLE } from "../../../model/ids.ts";
import { JOB_JAR_NAME } from "../../../model/java-job.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { toStoreEnvironment } from "../../../model/store-access.ts";
import { OWN_PROCESS_MARKS } from "../../../system/processes/marks.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { TaskProcesses } from "../../programs/task-processes.ts";
import { defaultJvmOptions } from "./default-options.ts";
import { javaMissingError } from "./errors.ts";
import { TaskJvm, type JvmLaunch, type JvmTaskResult } from "./task-jvm.ts";
import { openTaskStores } from "./task-stores.ts";
import { WorkingFolder } from "./working-folder.ts";

/** What a library throws if it has loaded a job's class through its own loader, and so has a second copy of it. */
const CLASS_CONFLICT_PATTERN = /ClassCastException|LinkageError/;

type TaskSide = "map" | "reduce";

export interface JavaTask {
  /** Whose JVM settings the task needs. A lifecycle task has null, and takes whichever JVM is there. */
  side: TaskSide | null;
  /** The fields that TaskMain needs for this kind of task. */
  work: { kind: string } & Record<string, BridgeValue>;
  calls?: (folder: WorkingFolder) => BridgeCalls;
}

/** A runner serves one job, one attempt at a time, so it keeps at most one JVM. */
let current: { jvm: TaskJvm; side: TaskSide; key: string } | undefined;

let hasSeenClassConflict = false;

export async function runInJvm(context: AttemptContext<JavaSpec>, task: JavaTask): Promise<JvmTaskResult> {
  const usesSystemClassLoader = needsSystemClassLoader(context);
  const folder = new WorkingFolder(context);
  const stores = openTaskStores(context, folder.temporaryPath);
  let jvm: TaskJvm | undefined;
  try {
    if (usesSystemClassLoader) await current?.jvm.stop();
    folder.fill();
    jvm = await reuseOrStartJvm(context, folder, task.side ?? current?.side ?? "map");
    const result = await jvm.run({
      description: { ...describeAttempt(context, folder), usesSystemClassLoader, ...task.work },
      taskCalls: task.calls?.(folder) ?? {},
      storeCalls: stores.calls,
      reporter: context.reporter,
    });
    if (!result.isJvmReusable || !context.spec.reusesJvms) await jvm.stop();
    return result;
  } catch (error) {
    hasSeenClassConflict ||= CLASS_CONFLICT_PATTERN.test(toFailure(error).stack ?? "");
    await jvm?.stop();
    throw error;
  } finally {
    await stores.close();
    folder.empty();
  }
}

/**
 * Whether an attempt runs as it would under YARN, in a new JVM with one class loader for Hadoop and the job. A retry
 * does, so that reuse can never be why a job fails. Putting the job's classes first takes a loader of their own.
 */
function needsSystemClassLoader({ spec, attempt }: AttemptContext<JavaSpec>): boolean {
  if (spec.isUserClassPathFirst) return false;
  return !spec.reusesJvms || attemptSerialOf(attempt) > 0 || hasSeenClassConflict;
}

async function reuseOrStartJvm(
  context: AttemptContext<JavaSpec>,
  folder: WorkingFolder,
  side: TaskSide,
): Promise<TaskJvm> {
  const launch = buildLaunch(context, folder, side);
  const memoryLimitBytes = context.spec.resources[side].memory || null;
  const key = JSON.stringify([launch, memoryLimitBytes]);
  if (current?.jvm.isAlive && current.key === key) return current.jvm;
  await current?.jvm.stop();

  // The JVM outlives this attempt. When a later one is killed, the JVM is found by the runner's mark instead of the tag.
  const tag = attemptProcessTag(context.tag, context.attempt);
  const processes = new TaskProcesses(context.supervisor, { tag, marks: OWN_PROCESS_MARKS }, memoryLimitBytes);
  const environment = { ...launch.environment, [PROCESS_TAG_VARIABLE]: tag };
  const jvm = await TaskJvm.start(context.pipes, processes, { ...launch, environment });
  current = { jvm, side, key };
  return jvm;
}

function buildLaunch(context: AttemptContext<JavaSpec>, folder: WorkingFolder, side: TaskSide): JvmLaunch {
  const { spec, job } = context;
  const { options, environment: sideEnvironment } = spec.jvms[side];
  const variables: Record<string, string | undefined> = {
    ...context.environment,
    HADOOP_USER_NAME: job.user,
    ...spec.environment,
    ...sideEnvironment,
    ...toStoreEnvironment(spec.stores),
    ...context.allocation.variables,
    PWD: folder.path,
    TMPDIR: folder.temporaryPath,
  };
  const file = findJavaTool("java", variables);
  if (!file) throw javaMissingError();
  return {
    file,
    argv: [
      "java",
      ...defaultJvmOptions(options, variables),
      ...openPackageOptions(file),

      `-Djava.io.tmpdir=${folder.temporaryPath}`,
      ...expandTaskJvmOptions(options, { attempt: context.attempt, logFolder: folder.temporaryPath, variables }),
      "-classpath",
      [...folder.hadoopClassPath(), ...folder.jobClassPath()].join(delimiter),
      "howdah.task.TaskMain",
    ],
    directory: folder.path,
    environment: Object.fromEntries(
      Object.entries(withUnicodeFileNames(variables)).filter(
        (entry): entry is [string, string] => entry[1] !== undefined,
      ),
    ),
    umask: spec.umask,
  };
}

function describeAttempt(context: AttemptContext<JavaSpec>, folder: WorkingFolder): Record<string, BridgeValue> {
  const { spec, job, attempt } = context;
  const localPathsOf = (names: string[]) => names.map((name) => join(folder.path, name)).join(",");
  const { files, archives } = spec.distributedCache;
  return {
    attempt,
    jobFile: folder.jobFile("job.xml"),
    splitFile: folder.jobFile("job.split"),
    runFolder: folder.runsPath,
    classPath: folder.jobClassPath(),
    isUserClassPathFirst: spec.isUserClassPathFirst,
    shippedPaths: folder.shippedPaths(),
    credentials: Buffer.from(spec.credentials.token, "base64"),
    // YARN sets these properties for each task.
    properties: {
      ...spec.credentials.properties,
      "mapreduce.job.id": job.id,
      "mapreduce.job.dir": folder.jobFile(),
      "mapreduce.job.application.attempt.id": "1",
      "mapreduce.cluster.local.dir": folder.runsPath,
      "mapreduce.job.local.dir": folder.temporaryPath,
      ...(spec.files.some(({ name }) => name === JOB_JAR_NAME) && {
        "mapreduce.job.jar": localPathsOf([JOB_JAR_NAME]),
      }),
      ...(files.length > 0 && { "mapreduce.job.cache.local.files": localPathsOf(files) }),
      ...(archives.length > 0 && { "mapreduce.job.cache.local.archives": localPathsOf(archives) }),
    },
  };
}
