import { STORE_SCHEMES } from "../../../model/files/locations.ts";

/**
 * The defaults that differ from Hadoop's, by the file that holds them. The adapter's jar has a copy of each file with
 * these properties appended. That makes them apply in any JVM that has the jar, while site files can still override them.
 */
export const ADAPTER_DEFAULTS: Record<string, Record<string, string>> = {
  "core-default.xml": {
    // With Hadoop's 4 KiB, the system calls that read and write files take a tenth of a sort's time.
    "io.file.buffer.size": "32768",
    "fs.file.impl": "howdah.fs.DiskFileSystem",
    ...Object.fromEntries(
      STORE_SCHEMES.flatMap((scheme) => [
        [`fs.${scheme}.impl`, "howdah.fs.StoreFileSystem"],
        [`fs.AbstractFileSystem.${scheme}.impl`, "howdah.fs.StoreFs"],
      ]),
    ),
  },
  "mapred-default.xml": {
    "mapreduce.framework.name": "howdah",
    // Hadoop's default is a class of its own S3 connector.
    "mapreduce.outputcommitter.factory.scheme.s3a":
      "org.apache.hadoop.mapreduce.lib.output.FileOutputCommitterFactory",
    // Under version 2, an attempt that dies while it commits leaves its files in the output.
    "mapreduce.fileoutputcommitter.algorithm.version": "1",
    // A poll is answered from the memory of a process on the same machine, so it costs the tracker nothing.
    // Faster polling would take a noticeable share of the CPU from a local job's tasks.
    "mapreduce.client.progressmonitor.pollinterval": "100",
    "mapreduce.client.completion.pollinterval": "100",
    "mapreduce.task.progress-report.interval": "500",
    // Each jar is then shipped and cached by itself, so a job that changes one jar uploads only that one.
    "mapreduce.client.libjars.wildcard": "false",
  },
  // This file is copied only to drop its descriptions.
  "yarn-default.xml": {},
};
