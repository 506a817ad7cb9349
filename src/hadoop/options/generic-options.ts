// Hadoop's generic options, which every tool accepts before its own.

import type { OptionHelp } from "../../terminal/help.ts";
import { readHadoopOptions } from "./parser.ts";

export const GENERIC_OPTIONS = {
  D: {
    value: "NAME=VALUE",
    description: "Sets a Hadoop property.",
    details:
      "If a property is set more than once, the later source in this list wins: `-conf`, `-D`, `-jobconf`, `-numReduceTasks`.",
  },
  conf: {
    value: "FILE",
    description: "Reads properties from an XML file, after the site files in `HADOOP_CONF_DIR`.",
  },
  fs: {
    value: "URL",
    description: "Sets `fs.defaultFS`, the file system of `hdfs:///…` and of paths without a scheme.",
  },
  jt: { value: "ADDRESS", description: "Has no effect. The login or the Hadoop home chooses the cluster." },
  libjars: { value: "A,B", description: "Ships jars, and puts them on the programs' `CLASSPATH`." },
  tokenCacheFile: { value: "FILE", description: "Reads delegation tokens for HDFS from this file." },
} as const satisfies Record<string, OptionHelp>;

/** For `mapred` and `yarn`. Their generic options choose Hadoop's services, whereas here the home or the login does. */
export const withoutGenericOptions = (words: string[]): string[] => readHadoopOptions(words, GENERIC_OPTIONS).rest;
