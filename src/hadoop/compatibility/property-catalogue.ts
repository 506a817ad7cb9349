// What each of Hadoop's properties does in Howdah. property-checks.ts checks a job's properties against these tables,
// and docs/reference/hadoop-compatibility.md is made from them.

import { STORE_PROPERTIES } from "../conf/store-access.ts";
import { FORMAT_PROPERTIES, IGNORED_FORMAT_PROPERTIES } from "./format-properties.ts";

/** A note in Markdown for each name. A name may have `{a,b}` for alternatives and `*` for any text. */
export type PropertyTable = Record<string, string>;

const JOB_PROPERTIES: PropertyTable = {
  "mapreduce.job.name": "The job's name. The default is `streaming`.",
  "mapreduce.job.reduces": "The number of reduce tasks, which `-numReduceTasks` also sets. The default is 1.",
  "mapreduce.job.queuename": "The job's queue. The default is the queue named `default`.",
  "mapreduce.job.priority": "The job's priority, from `VERY_HIGH` to `VERY_LOW`, or from 5 to 1.",
  "mapreduce.job.user.name": "The job's user. On a cluster, it must be the user whose token submits the job.",
  "mapreduce.job.acl-{view,modify}-job": "Who else may see or kill the job: `user1,user2 group1,group2`, or `*`.",
  "mapreduce.job.cache.{files,archives}": "Files and archives to ship, as with `-cacheFile` and `-cacheArchive`.",
  "mapreduce.job.counters.max": "The most counters that the job's programs may create. The default is 120.",
  "mapreduce.job.maxtaskfailures.per.tracker":
    "After this many failures on one worker, the job avoids that worker.",
  "mapreduce.job.reduce.slowstart.completedmaps":
    "The fraction of the map tasks that must finish before reduce tasks start.",
  "mapreduce.job.running.{map,reduce}.limit": "The most tasks of that kind that run at a time.",
  "mapreduce.{map,reduce}.maxattempts": "How many attempts of one task may fail. The default is 4.",
  "mapreduce.{map,reduce}.failures.maxpercent":
    "The percentage of tasks that may use up their attempts without failing the job. The default is 0.",
  "mapreduce.{map,reduce}.speculative": "Whether a slow task gets a speculative attempt. The default is true.",
  "mapreduce.{map,reduce}.{memory.mb,cpu.vcores}":
    "The memory and the CPUs that each task needs. A task that uses more memory is killed.",
  "mapreduce.{map,reduce}.resource.*": "How much of any other resource each task needs. `yarn.io/gpu` means GPUs.",
  "mapreduce.{map,reduce}.env": "Environment variables for the programs, in the form `A=1,B=$B:/more`.",
  "mapreduce.{map,reduce}.env.*": "One environment variable for the programs.",
  "mapred.child.env": "Environment variables for the map or reduce tasks, if they have no list of their own.",
  "mapreduce.reduce.input.limit": "The job fails if one reduce task would receive more bytes than this.",
  "mapreduce.task.timeout":
    "An attempt fails after this many milliseconds without reading input, writing output or writing to stderr. The default is 600000, and 0 means never.",
  "stream.stderr.reporter.prefix":
    "The prefix of the stderr lines that report counters and status. The default is `reporter:`.",
  "stream.jobconf.truncate.limit":
    "Truncates the values of properties to this length in the programs' environment.",
};

export const SUPPORTED_PROPERTIES: Record<string, PropertyTable> = {
  "Jobs and tasks": JOB_PROPERTIES,
  "Records and files": FORMAT_PROPERTIES,
  Stores: {
    "fs.defaultFS":
      "The file system that `hdfs:///…` and [paths without a scheme](../guides/hadoop-commands.md#paths) refer to.",
    "fs.trash.interval":
      "If this is more than 0 minutes, `fs -rm` moves files to `.Trash`. A NameNode's own setting takes precedence.",
    "hadoop.shell.safely.delete.limit.num.files":
      "`fs -rm -safely` asks before it deletes more files than this. The default is 100.",
    ...STORE_PROPERTIES,
  },
};

const SET_BY_HOWDAH = "Howdah sets these itself, for each task.";

/** Properties that a job's result does not depend on, so they get no warning. */
export const IGNORED_PROPERTIES: PropertyTable = {
  "mapred.child.{java.opts,tmp,ulimit}": "There is no JVM.",
  "mapreduce.{map,reduce}.{java.opts,log.level}": "There is no JVM.",
  "mapreduce.job.{jar,jvm.numtasks,heap.memory-mb.ratio,log4j-properties-file,user.classpath.first}":
    "There is no JVM.",
  "mapreduce.{admin.,application.,jvm.,job.classloader,job.classpath.,task.profile}*": "There is no JVM.",
  "mapreduce.{user.classpath.first,task.classpath.user.precedence,task.tmp.dir}": "There is no JVM.",
  "mapreduce.{am,app-submission,job.am,job.ubertask}.*": "There is no application master.",
  "mapreduce.{client,cluster,jobhistory,jobtracker,tasktracker}.*":
    "The tracker has [settings](../guides/run-a-cluster.md#settings) of its own.",
  "mapred.{cluster,jobtracker,tasktracker,hosts,job.tracker,system.dir,acls.enabled}*":
    "The tracker has [settings](../guides/run-a-cluster.md#settings) of its own.",
  "mapreduce.framework.name": "`howdah login` or the Hadoop home determines where a job runs.",
  "mapreduce.{shuffle,ifile,reduce.shuffle,reduce.merge}.*": "Howdah tunes the shuffle itself.",
  "mapreduce.reduce.{input.buffer.percent,markreset.buffer.percent,memory.totalbytes}":
    "Howdah tunes the shuffle itself.",
  "mapreduce.map.{sort.spill.percent,combine.minspills}": "Howdah tunes the shuffle itself.",
  "mapreduce.job.{map.output.collector.class,reduce.shuffle.consumer.plugin.class}":
    "Howdah tunes the shuffle itself.",
  "map.sort.class": "Howdah tunes the shuffle itself.",
  "mapreduce.job.{speculative,reducer}.*":
    "Howdah has its own rules for [scheduling](../concepts/scheduling.md) and [fault tolerance](../concepts/fault-tolerance.md).",
  "mapreduce.job.{max.split.locations,split.metainfo.maxsize,finish-when-all-reducers-done}":
    "Howdah has its own rules for [scheduling](../concepts/scheduling.md) and [fault tolerance](../concepts/fault-tolerance.md).",
  "mapreduce.task.{exit.,stuck.,ping-,merge.progress.,combine.progress.}*":
    "Howdah has its own rules for [scheduling](../concepts/scheduling.md) and [fault tolerance](../concepts/fault-tolerance.md).",
  "mapreduce.input.fileinputformat.{list-status.num-threads,split.minsize.per.node,split.minsize.per.rack}":
    "Splits depend only on the input.",
  "mapreduce.{outputcommitter.,fileoutputcommitter.algorithm.,fileoutputcommitter.task.,job.committer.}*":
    "Howdah has one fixed commit protocol for each kind of store.",
  "mapred.output.committer.class": "Howdah has one fixed commit protocol for each kind of store.",
  "mapreduce.job.{cache.limit.,sharedcache.,local-fs.,dfs.storage.}*": "Howdah has [limits](limits.md) of its own.",
  "mapreduce.task.{userlog.limit.kb,spill.files.count.limit}": "Howdah has [limits](limits.md) of its own.",
  "mapreduce.job.counters.{groups.max,counter.name.max,group.name.max}":
    "Howdah has [limits](limits.md) of its own.",
  "mapreduce.job.{hdfs-servers,token.,send-token-conf,redacted-properties,emit-timeline-data}*":
    "These configure Hadoop's own services.",
  "mapred.create.symlink": "Shipped files are always in the task's folder.",
  "mapreduce.job.cache.symlink.create": "Shipped files are always in the task's folder.",
  "mapreduce.{map,reduce}.skip.proc-count.auto-incr": "There is no skipping mode.",
  "mapreduce.{job.id,task.id,task.attempt.id,task.partition,task.ismap,task.output.dir}": SET_BY_HOWDAH,
  "mapreduce.map.input.{file,start,length}": SET_BY_HOWDAH,
  "mapreduce.{input.fileinputformat.inputdir,output.fileoutputformat.outputdir}": SET_BY_HOWDAH,
  ...IGNORED_FORMAT_PROPERTIES,
  "{yarn,dfs,fs,hadoop,ha,io,ipc,net,nfs,rpc,file,ftp,tfile,s3,security}.*":
    "Any other property with these prefixes configures Hadoop's services or its Java clients.",
};

/** Properties that turn on a feature which Howdah lacks, so they get a warning. */
export const UNSUPPORTED_PROPERTIES: PropertyTable = {
  "mapreduce.job.end-notification.*": "Use the exit code, or `howdah job wait`.",
  "mapreduce.{job.skiprecords,job.skip.outdir,task.skip.start.attempts,map.skip.maxrecords,reduce.skip.maxgroups}":
    "There is no skipping mode. Catch bad records in the program, or set `mapreduce.map.failures.maxpercent`.",
  "mapreduce.{job,map,reduce}.node-label-expression":
    "Have workers declare a resource, and ask for it with `mapreduce.map.resource.NAME`.",
  "mapreduce.{map,reduce}.debug.script": "To debug a failed map task, use `howdah job replay`.",
  "mapreduce.task.files.preserve.*": "To debug a failed map task, use `howdah job replay`.",
  "mapreduce.job.encrypted-intermediate-data*": "Put the workers' folders on an encrypted disk.",
  "mapreduce.{job.max.map,task.local-fs.write-limit.bytes}": "Howdah has limits of its own.",
  "mapreduce.job.tags": "Use `mapreduce.job.name`, or `--key`.",
  "mapreduce.job.working.dir": "Give absolute paths.",
  "mapreduce.job.{map,combine,reduce,partitioner,inputformat,outputformat}.class":
    "Streaming does not read it. Use `-mapper`, `-combiner`, `-reducer`, `-partitioner`, `-inputformat` or `-outputformat`.",
  "mapred.{input,output}.format.class": "Streaming does not read it. Use `-inputformat` or `-outputformat`.",
  "mapreduce.input.multipleinputs.*": "Have one mapper look at `$mapreduce_map_input_file`.",
};

/** Properties that name Java code which would change the result, so a job that sets one is refused. */
export const REJECTED_PROPERTIES: PropertyTable = {
  "mapreduce.job.output.group.comparator.class":
    "A reducer sees every line in order, so have the reducer compare the fields that define a group.",
  "mapreduce.input.pathFilter.class": "Choose the files with a glob in `-input`.",
};
