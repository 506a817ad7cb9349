// The folder that `howdah hadoop-home` creates. docs/guides/hadoop-commands.md describes its layout.

/** The release of Hadoop whose commands and formats Howdah follows. */
export const HADOOP_VERSION = "3.4.2";

export const HADOOP_COMMANDS = ["hadoop", "hdfs", "mapred", "yarn"] as const;

export const STREAMING_JAR = `share/hadoop/tools/lib/hadoop-streaming-${HADOOP_VERSION}.jar`;

/** The file that holds `HadoopHomeSettings`. Its presence distinguishes Howdah's home from a real Hadoop's. */
export const HADOOP_HOME_SETTINGS_FILE = "etc/howdah.json";

export interface HadoopHomeSettings {
  version: 1;
  /** The only cluster that the home's commands talk to. */
  tracker: string | null;
  /** A file such as admin.env, which holds a token for that cluster. */
  tokenFile: string | null;
  /** The home's path when it was last written. */
  folder?: string;
}
