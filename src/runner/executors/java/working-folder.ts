// The working folder of a job's JVM. A JVM cannot change its folder, so every attempt in a runner uses the same one,
// which is emptied in between.

import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { listJars } from "../../../jvm/list-jars.ts";
import { isUrlSource } from "../../../model/files/shipped-files.ts";
import {
  ADAPTER_JAR_NAME,
  HADOOP_JARS_NAME,
  JOB_FILES_NAME,
  JOB_JAR_NAME,
  UNPACKED_JOB_JAR_NAME,
} from "../../../model/java-job.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { removeTree } from "../../../storage/local-fs/file-operations.ts";
import { assertDefined } from "../../../util/assert.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { localizeFile } from "../../attempt/task-folder.ts";

const HIDDEN_FILES = [ADAPTER_JAR_NAME, HADOOP_JARS_NAME, JOB_FILES_NAME];

export class WorkingFolder {
  readonly path: string;
  /** The folder for `java.io.tmpdir`. It is beside the working folder, whose jars are all on the class path. */
  readonly temporaryPath: string;
  /** The folder for the attempt's spills and map output. */
  readonly runsPath: string;
  readonly #context: AttemptContext<JavaSpec>;

  constructor(context: AttemptContext<JavaSpec>) {
    this.#context = context;
    this.path = join(context.folders.scratch, "work");
    this.temporaryPath = join(context.folders.scratch, "java-tmp");
    this.runsPath = join(context.folders.scratch, "runs");
  }

  /** Makes the folders, and puts the shipped files in the working folder. */
  fill(): void {
    const { files, repairedScripts } = this.#context;
    for (const folder of this.#folders) mkdirSync(folder, { recursive: true });
    for (const file of files) if (!HIDDEN_FILES.includes(file.name)) localizeFile(file, this.path, repairedScripts);
    if (!existsSync(join(this.path, "job.xml"))) symlinkSync(this.jobFile("job.xml"), join(this.path, "job.xml"));
  }

  empty(): void {
    for (const folder of this.#folders.filter((each) => existsSync(each)))
      for (const name of readdirSync(folder)) removeTree(join(folder, name));
  }

  /** The path of one of the files that Hadoop's client wrote, such as job.xml. With no name, their folder. */
  jobFile(name = ""): string {
    return join(this.#cachedPathOf(JOB_FILES_NAME), name);
  }

  /** The JVM's own class path, which lasts for all of its attempts. */
  hadoopClassPath(): string[] {
    return [this.#cachedPathOf(ADAPTER_JAR_NAME), join(this.#cachedPathOf(HADOOP_JARS_NAME), "*")];
  }

  /** The attempt's class path, with the same entries as under YARN. Call this after `fill`. */
  jobClassPath(): string[] {
    const unpackedJar = join(this.path, UNPACKED_JOB_JAR_NAME);
    const entries = [
      this.path,
      // The submitter's site files are here, where `new Configuration()` finds them.
      this.jobFile(),
      join(this.path, JOB_JAR_NAME),
      join(unpackedJar, "classes"),
      ...listJars(join(unpackedJar, "lib")),
      ...this.#context.spec.classPath.map((name) => join(this.path, name)),
      ...listJars(this.path),
    ];
    return [...new Set(entries)].filter((entry) => existsSync(entry));
  }

  /** The copy of each shipped file, by its name and by its path on the submitter's machine. */
  shippedPaths(): Record<string, string> {
    const visibleFiles = this.#context.spec.files.filter(({ name }) => !HIDDEN_FILES.includes(name));
    const entries = visibleFiles.flatMap(({ name, source, archive }) => {
      const copy = join(this.path, name);
      const keepsItsPath = !isUrlSource(source) && archive === null;
      return (keepsItsPath ? [name, source] : [name]).map((path): [string, string] => [path, copy]);
    });
    return Object.fromEntries(entries);
  }

  get #folders(): string[] {
    return [this.path, this.temporaryPath, this.runsPath];
  }

  #cachedPathOf(name: string): string {
    const file = this.#context.files.find((each) => each.name === name);
    return assertDefined(file, "a Java job's schema requires the adapter, Hadoop's jars and the job's files").path;
  }
}
