// The environment variables that docs/reference/settings.md lists. A meaning is Markdown, with links from that page.

/** By heading, and then by a comma list of names. */
export const ENVIRONMENT_VARIABLES: Record<string, Record<string, string>> = {
  "Variables that Howdah reads": {
    "HOWDAH_TRACKER, HOWDAH_TOKEN":
      "The tracker's address, or a comma list of addresses, and the token for it. They take precedence over `howdah login`. A worker without `--join` reads them too.",
    HOWDAH_DB: "The tracker's PostgreSQL database, if `--db` is not given.",
    HOWDAH_LOG_LEVEL:
      "The lowest level that a tracker or a worker logs, such as `debug`, `info`, `warn`, `error` or `silent`. The default is `info`, and `warn` under `howdah up`.",
    HOWDAH_CACHE_DIR: "The folder of the dependency cache of local jobs. The default is `~/.cache/howdah`.",
    HOWDAH_CACHE_SIZE: "The size of the dependency cache of local jobs. The default is `10G`.",
    "XDG_CONFIG_HOME, XDG_CACHE_HOME, XDG_STATE_HOME":
      "The folders that replace `~/.config`, `~/.cache` and `~/.local/state`, for the login, the local cache and the history of local jobs.",
    TMPDIR: "The folder for a local job's intermediate files, if `--scratch` is not given.",
    CUDA_VISIBLE_DEVICES:
      "The GPUs that a local job may use, and from which `howdah worker start --gpus N` takes the first N.",
    "HTTP_PROXY, HTTPS_PROXY, NO_PROXY":
      "The proxies through which [shipped URLs](../guides/dependency-cache.md) are downloaded, and the hosts that are reached without one.",
    NETRC: "The file with the passwords for shipped URLs. The default is `~/.netrc`.",
    NO_COLOR: "Any value turns off colours and the live progress line.",
    PGPASSWORD: "The password of the tracker's PostgreSQL database, if its URL has none.",
    KUBECONFIG:
      "The file that tells a tracker outside Kubernetes how to reach it. The default is `~/.kube/config`.",
  },
  "Variables for Hadoop, HDFS and S3": {
    HADOOP_HOME:
      "A [Hadoop home](../guides/hadoop-commands.md), or a real Hadoop installation. Its site files are in `etc/hadoop`.",
    HADOOP_CONF_DIR: "The folder of the site files.",
    HADOOP_USER_NAME:
      "The user on an HDFS without security, and the `NAME` of `/user/NAME`. The default is your login name.",
    "HADOOP_TOKEN_FILE_LOCATION, HADOOP_TOKEN":
      "Files with delegation tokens for [HDFS](../guides/s3-and-hdfs.md#hdfs), or the tokens themselves.",
    "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_PROFILE":
      "The keys for [S3](../guides/s3-and-hdfs.md#s3), or the profile that has them.",
    "AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL": "The address of an S3 service other than Amazon's.",
    "AWS_REGION, AWS_DEFAULT_REGION": "The region of S3. The default is the profile's, or else `us-east-1`.",
  },
  "Variables that Howdah sets for tasks": {
    HOWDAH_JOB_ID: "The job's id, in a command job or a TypeScript job.",
    HOWDAH_TASK_INDEX: "The task's index in an array, or its number in a TypeScript job.",
    HOWDAH_TASK_ITEM: "The task's line or file, under `--each-line` or `--each-file`.",
    HOWDAH_OUTPUT_DIR: "The folder whose files are committed to the job's `--output` if the attempt succeeds.",
    HOWDAH_INPUT: "The file that holds the task's stdin, under `howdah job replay --debug`.",
    "HOWDAH_PROCESS_TAG, HOWDAH_PROCESS_MARK":
      "Values by which Howdah finds and kills the processes that a task leaves running.",
  },
};
