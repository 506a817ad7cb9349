// The commands of a Hadoop home. Their help, their refusals and docs/reference/hadoop-compatibility.md are made from this.

const COMMON = {
  version: "The release of Hadoop that Howdah stands in for, and Howdah's own",
  classpath: "The configuration's folder and the placeholder jar",
};
const JAR = "Run a streaming job, for any jar with `streaming` in its name";
const JOB = "List, show and kill jobs";
const QUEUE = "List queues, and who may use them";

export const COMMANDS = {
  hadoop: { fs: "The file shell", dfs: "The same", jar: JAR, job: JOB, queue: QUEUE, ...COMMON },
  hdfs: { dfs: "The file shell", getconf: "A property's value, with `-confKey NAME`", ...COMMON },
  mapred: { streaming: "Run a streaming job", job: JOB, queue: QUEUE, ...COMMON },
  yarn: {
    application: "List, show and kill jobs, as applications",
    app: "The same",
    logs: "What a job's tasks wrote",
    node: "List workers, with `-list`",
    jar: JAR,
    ...COMMON,
  },
};

export type Tool = keyof typeof COMMANDS;

/** What to do in their place. */
export const NOT_PROVIDED_COMMANDS: Record<string, string> = {
  "hadoop distcp, mapred distcp": "`hadoop fs -cp` copies between any two stores.",
  "hadoop archive, mapred archive": "Pack the files with tar, or read many at once with CombineTextInputFormat.",
  "hadoop credential, hadoop key": "Give keys in the AWS variables or files, or in core-site.xml.",
  "hadoop pipes, mapred pipes": "Have the program read and print lines, and run it with `mapred streaming`.",
  "hdfs dfsadmin, hdfs fsck, hdfs balancer, hdfs haadmin, hdfs namenode, hdfs datanode":
    "Howdah has no file system of its own. For a real HDFS, use that cluster's own `hdfs`.",
  "yarn resourcemanager, yarn nodemanager, mapred historyserver":
    "Use `howdah tracker start` and `howdah worker start`.",
  "yarn rmadmin": "Use `howdah tracker reload` and `howdah worker drain`.",
  "yarn queue": "Use `mapred queue -info NAME`.",
  "yarn applicationattempt, yarn container, yarn top": "Use `howdah job attempts` and `howdah job list`.",
};

export const JOB_OPTIONS = {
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

export const NOT_PROVIDED_JOB_OPTIONS: Record<string, string> = {
  submit: "Use `mapred streaming -conf FILE`.",
  history: "Use `howdah job show` and `howdah job attempts`.",
  config: "Use `howdah job show`. A job's properties are not kept as a file.",
};

export const QUEUE_OPTIONS = { list: "", info: "<job-queue-name> [-showJobs]", showacls: "" };

export const APPLICATION_OPTIONS = {
  list: "[-appStates <states>] [-appTypes <types>] [-appTags <tags>]",
  status: "<application-id>",
  kill: "<application-id> ...",
  updatePriority: "<priority> -appId <application-id>",
};

export const LOGS_OPTIONS = {
  applicationId: "<application-id> [-containerId <id>] [-log_files stderr,stdout] [-size <bytes>]",
};
