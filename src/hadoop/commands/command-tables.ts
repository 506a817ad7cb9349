// The commands of a Hadoop home. Their help, their usage errors and docs/reference/hadoop-compatibility.md are made
// from these tables.

const COMMON_COMMANDS = {
  version: "Prints the Hadoop release that Howdah follows, or that of the home's jars, and Howdah's own version",
  classpath: "Prints the class path with which a JVM can submit jobs. `--glob` lists each jar",
};
const JAR_DESCRIPTION = "Runs a jar's main class, or a streaming job if the jar has `streaming` in its name";
const JOB_DESCRIPTION = "Lists, shows and kills jobs";
const QUEUE_DESCRIPTION = "Lists the queues, and who may use them";

export const COMMANDS_BY_TOOL = {
  hadoop: {
    fs: "Runs the file shell",
    dfs: "Runs the file shell",
    jar: JAR_DESCRIPTION,
    job: JOB_DESCRIPTION,
    queue: QUEUE_DESCRIPTION,
    ...COMMON_COMMANDS,
  },
  hdfs: {
    dfs: "Runs the file shell",
    getconf: "Prints a property's value, with `-confKey NAME`",
    ...COMMON_COMMANDS,
  },
  mapred: { streaming: "Runs a streaming job", job: JOB_DESCRIPTION, queue: QUEUE_DESCRIPTION, ...COMMON_COMMANDS },
  yarn: {
    application: "Lists, shows and kills jobs, as YARN applications",
    app: "Does the same as `yarn application`",
    logs: "Prints the stdout and stderr of a job's tasks",
    node: "Lists the workers, with `-list`",
    jar: JAR_DESCRIPTION,
    ...COMMON_COMMANDS,
  },
};

export type HadoopTool = keyof typeof COMMANDS_BY_TOOL;

/** The commands that Howdah lacks, in comma lists, with what to do instead. */
export const UNSUPPORTED_COMMANDS: Record<string, string> = {
  "hadoop distcp, mapred distcp": "`hadoop fs -cp` copies between any two stores.",
  "hadoop archive, mapred archive": "Pack the files with tar, or read many at once with CombineTextInputFormat.",
  "hadoop credential, hadoop key": "Put S3 keys in the AWS environment variables or files, or in core-site.xml.",
  "hadoop pipes, mapred pipes": "Have the program read and print lines, and run it with `mapred streaming`.",
  "hdfs dfsadmin, hdfs fsck, hdfs balancer, hdfs haadmin, hdfs namenode, hdfs datanode":
    "Howdah has no file system of its own. For a real HDFS, use that cluster's own `hdfs`.",
  "yarn resourcemanager, yarn nodemanager, mapred historyserver":
    "Use `howdah tracker start` and `howdah worker start`.",
  "yarn rmadmin": "Use `howdah tracker reload` and `howdah worker drain`.",
  "yarn queue": "Use `mapred queue -info NAME`.",
  "yarn applicationattempt, yarn container, yarn top": "Use `howdah job attempts` and `howdah job list`.",
};

/** The synopsis of each action. The tables below have the same form. */
export const MAPRED_JOB_OPTIONS = {
  submit: "<job-file>",
  list: "[all]",
  status: "<job-id>",
  counter: "<job-id> <group-name> <counter-name>",
  kill: "<job-id>",
  "set-priority": "<job-id> <priority>",
  events: "<job-id> <from-event-#> <#-of-events>",
  "kill-task": "<task-attempt-id>",
  "fail-task": "<task-attempt-id>",
  "list-attempt-ids": "<job-id> <task-type> <task-state>",
  "list-active-trackers": "",
  "list-blacklisted-trackers": "",
  logs: "<job-id> [task-attempt-id]",
};

export const UNSUPPORTED_MAPRED_JOB_OPTIONS: Record<string, string> = {
  history: "Use `howdah job show` and `howdah job attempts`.",
  config: "Use `howdah job show`. A job's properties are not kept as a file.",
};

export const MAPRED_QUEUE_OPTIONS = { list: "", info: "<job-queue-name> [-showJobs]", showacls: "" };

export const YARN_APPLICATION_OPTIONS = {
  list: "[-appStates <states>] [-appTypes <types>] [-appTags <tags>]",
  status: "<application-id>",
  kill: "<application-id> ...",
  updatePriority: "<priority> -appId <application-id>",
};

export const YARN_NODE_OPTIONS = { list: "[-all] [-states <states>]" };

export const YARN_LOGS_OPTIONS = {
  applicationId: "<application-id> [-containerId <id>] [-log_files stderr,stdout] [-size <bytes>]",
};
