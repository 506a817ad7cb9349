// The options and the memory of a Java job's task JVMs. As in Hadoop 3, the heap and the task's memory each follow from
// the other if only one is set.

import { findMaxHeapBytes, splitJvmOptions } from "../../../jvm/jvm-options.ts";
import { MiB } from "../../../model/limits.ts";
import type { JvmSettings } from "../../../model/spec.ts";
import { translateStageEnvironment } from "../../streaming/environment.ts";
import type { TranslationContext } from "../../streaming/translation-context.ts";

const DEFAULT_TASK_MEMORY_BYTES = 1024 * MiB;
const DEFAULT_HEAP_RATIO = 0.8;
/** What a JVM needs beside its heap. In a small task this is more than the ratio leaves. */
const NON_HEAP_BYTES = 160 * MiB;
const MIN_HEAP_BYTES = 32 * MiB;

/** `requestedBytes` is the memory that the job asked for, or 0 if it asked for none. */
export function translateJvmSettings(
  context: TranslationContext,
  side: "map" | "reduce",
  requestedBytes: number,
): { jvm: JvmSettings; memoryBytes: number } {
  const { properties } = context;
  const text =
    properties.getString(`mapreduce.${side}.java.opts`) ?? properties.getString("mapred.child.java.opts");
  const adminText = properties.getString(`mapreduce.admin.${side}.child.java.opts`);
  const logLevel = properties.getString(`mapreduce.${side}.log.level`) ?? "INFO";
  const options = [
    `-Dhadoop.root.logger=${logLevel},console`,
    ...splitJvmOptions(`${adminText ?? ""} ${text ?? ""}`),
  ];
  const heapRatio = properties.getFraction("mapreduce.job.heap.memory-mb.ratio") || DEFAULT_HEAP_RATIO;
  const heapBytes = findMaxHeapBytes(options);
  const memoryForHeap = Math.ceil((heapBytes ?? 0) / heapRatio / MiB) * MiB;
  const memoryBytes = requestedBytes || Math.max(memoryForHeap, DEFAULT_TASK_MEMORY_BYTES);
  if (heapBytes === undefined) {
    const defaultHeapBytes = Math.max(
      Math.min(memoryBytes * heapRatio, memoryBytes - NON_HEAP_BYTES),
      MIN_HEAP_BYTES,
    );
    options.push(`-Xmx${Math.floor(defaultHeapBytes / MiB)}m`);
  }
  return { jvm: { options, environment: translateStageEnvironment(context, side) }, memoryBytes };
}
