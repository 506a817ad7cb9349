export const MAIN_HELP = `Howdah runs MapReduce and batch jobs.

Usage:
  howdah run JOB.ts [OPTIONS]         Run a TypeScript job or pipeline
  howdah init [DIR]                   Write one to start from
  howdah streaming OPTIONS…           Run a Hadoop Streaming job
  howdah exec [OPTIONS] -- COMMAND…   Run a command, once or for each index of an array
  howdah job …                        List, show, wait for, kill and rerun jobs, and read their logs
  howdah cache …                      List, check and prune the copies of jobs' files
  howdah fs -ls|-put|-cat…            Hadoop's file shell, for local files, S3 and HDFS
  howdah hadoop-home DIR              Make a HADOOP_HOME for existing scripts and tools

On a cluster:
  howdah login URL, howdah logout     Choose the cluster that commands go to
  howdah ui [JOB]                     Print a link that signs a browser in to its web page
  howdah queue …, howdah worker …     See and manage its queues and workers
  howdah pool list                    See the pools that start its workers, and why a launch failed
  howdah user …, howdah token …       Manage who may use it
  howdah audit                        See who did what

To start one:
  howdah up --dir DIR                 A tracker and workers on this machine
  howdah up --pool slurm --max-workers N
                                      A tracker here, and workers on Slurm while tasks wait
  howdah tracker start --dir DIR
  howdah worker start --dir DIR --join worker.env

  howdah help COMMAND                 Show a command's options
  howdah --version
`;

const COMMON_OPTIONS_HELP = `  --key KEY                 The same key gives the same job, never a second one
  --retry-failed            Replace the key's job if it failed or was killed
  --dry-run                 Run every check, and submit nothing
  --report FILE             Write the job's page, with its timeline, as one HTML file
  --cpus N, --gpus N        What each task needs (default: one CPU)
  --memory SIZE             The same, such as 4G. A task that uses more is killed

On this machine:
  --local                   Run here, even if a cluster is set
  --scratch DIR             The disk for intermediate files (default: the temporary folder)
  --slots N                 How many tasks run at a time (default: one for each core)

On a cluster:
  --detach                  Print the job's id, and leave it to run
  --after JOB               Start once that job has succeeded, and fail if it does not
  --queue NAME              (default: default)
  --priority LEVEL          VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW`;

const RESOURCE_AND_ACL_HELP = `  --resource NAME=N         What each task needs of a resource that workers declare
  --view WHO, --modify WHO  Who else may see the job, or kill it: users, group:NAME or *`;

export const RUN_HELP = `Usage: howdah run JOB.ts --input PATH… [--output DIR] [OPTIONS]

Runs the job or the pipeline that a TypeScript or JavaScript file exports. It needs no build.

  --input PATH…             Files, folders or globs. NAME=PATH for a job with several inputs
  --output DIR              A folder that does not exist yet (default: stdout)
  --overwrite               Replace an earlier job's output, once this job has succeeded
  --limit N                 Try it on the first N records
  --param NAME=VALUE        Set one of the job's parameters
  --reducers N              (default: chosen from the size of the input)
  --max-bad-records N       Set this many bad records aside before failing (default: 0)
  --files A,B#NAME          Ship side files, folders or URLs
  --archives A,B#NAME       The same, unpacking each
  --env NAME[=VALUE]        Pass a variable on
  --split-size SIZE         About how much each map reads, such as 64M
  --retries N               Run a task that fails again, this many times (default: 3)
  --timeout DURATION        Fail a task that does not get on for this long (default: 10m, never: 0)
  --name NAME               The job's name
${COMMON_OPTIONS_HELP}
${RESOURCE_AND_ACL_HELP}

Example:
  howdah run count.ts --input logs --limit 1000
`;

export const INIT_HELP = `Usage: howdah init [DIR]

Writes job.ts, a sample input, and a tsconfig.json with which an editor finds Howdah's types.
`;

export const STREAMING_HELP = `Usage: howdah streaming -input PATH… -output DIR -mapper COMMAND [-reducer COMMAND] [OPTIONS]

Takes the place of \`hadoop jar hadoop-streaming.jar\`. Options may come in any order.

  -input PATH…              Files, folders or globs; .gz, .bz2, .deflate, .snappy, .lz4 and .zst are decompressed
  -output DIR               A folder that does not exist yet
  -mapper COMMAND           Reads lines, and prints key<TAB>value lines. No shell is involved
  -combiner COMMAND         Reduces each map's output before the shuffle
  -reducer COMMAND          Reads the lines sorted by key. Or: aggregate, NONE
  -numReduceTasks N         The number of reducers, and so of part files (default: 1)
  -files A,B#NAME           Ship files, folders or URLs to each task (also -file, -cacheFile)
  -archives A,B#NAME        Ship and unpack .zip, .jar, .tar, .tar.gz, .tgz or .tar.zst (also -cacheArchive)
  -libjars A,B              Ship jars, and put them on CLASSPATH
  -D NAME=VALUE             Set a Hadoop property (also -jobconf)
  -conf FILE                Read properties from an XML file, after those in HADOOP_CONF_DIR
  -fs URL                   The file system of hdfs:///… and of paths without a scheme
  -cmdenv NAME=VALUE        Set a variable for the programs
  -partitioner CLASS        KeyFieldBasedPartitioner
  -inputformat CLASS        TextInputFormat, KeyValueTextInputFormat, NLineInputFormat, SequenceFileInputFormat…
  -outputformat CLASS       TextOutputFormat, SequenceFileOutputFormat…
  -inputreader SPEC         StreamXmlRecordReader,begin=TEXT,end=TEXT
  -io MODE                  text, typedbytes or rawbytes
  -lazyOutput               Leave out empty part files
  -verbose                  Show the programs' stderr as they run

  --overwrite               Replace an earlier job's output, once this job has succeeded
${COMMON_OPTIONS_HELP}

Example:
  howdah streaming -input logs -output counts -mapper 'cut -f1' -reducer 'uniq -c'
`;

export const EXEC_HELP = `Usage: howdah exec [OPTIONS] -- COMMAND…

Runs a command in this folder, with this environment. Its stdout is passed on whole, in index order.

  --array INDEXES           Run it for each index, in HOWDAH_TASK_INDEX: 1-100, 0-90:10 or 1,4,7-9
  --each-line FILE          Run it for each line, which takes the place of {} or comes last. - is stdin
  --each-file 'GLOB'        The same, for each file
  --parallel N              The most tasks that run at a time
  --time-limit DURATION     Stop an attempt that takes longer, such as 2h
  --output DIR              Commit what tasks write to $HOWDAH_OUTPUT_DIR to this new folder
  --overwrite               Replace an earlier job's output there
  --name NAME               The job's name
  --files A,B#NAME          Ship files, folders or URLs, and run in a scratch folder that holds them
  --archives A,B#NAME       The same, unpacking each
  --sandbox                 Run in an empty scratch folder
  --retries N               Run a task that fails again, this many times (default: 0)
  --grace DURATION          Between SIGTERM and SIGKILL (default: 10s, and 1s for a local job)
${COMMON_OPTIONS_HELP}
${RESOURCE_AND_ACL_HELP}

Example:
  howdah exec --array 1-100 -- sh -c './simulate --seed "$HOWDAH_TASK_INDEX"'
`;
