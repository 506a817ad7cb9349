// What `howdah hadoop-home` makes. docs/guides/hadoop-commands.md has the layout.

/** The release of Hadoop whose commands and formats Howdah follows. */
export const HADOOP_VERSION = "3.4.2";

export const HADOOP_COMMANDS = ["hadoop", "hdfs", "mapred", "yarn"] as const;

export const STREAMING_JAR = `share/hadoop/tools/lib/hadoop-streaming-${HADOOP_VERSION}.jar`;

/** Holds `HomeSettings`, and tells a home of Howdah's from a real Hadoop. */
export const HADOOP_HOME_SETTINGS_FILE = "etc/howdah.json";

export interface HadoopHomeSettings {
  version: 1;
  /** The only cluster that its commands go to. */
  tracker: string | null;
  /** A file such as admin.env, which holds a token for it. */
  tokenFile: string | null;
  /** Where it was when it was last written. */
  folder?: string;
}
