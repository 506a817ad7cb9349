// What each of Hadoop's properties does here. The checks of a job and docs/reference/hadoop-compatibility.md are both made from this.
// A name may have {a,b} for alternatives and * for any text. A meaning is Markdown.

import { STORE_PROPERTIES } from "../conf/store-access.ts";
import { FORMAT_PROPERTIES, IGNORED_FORMAT_PROPERTIES } from "./format-properties.ts";

export type PropertyTable = Record<string, string>;

const JOB_PROPERTIES: PropertyTable = {
  "mapreduce.job.name": "The job's name. `streaming` by default.",
  "mapreduce.job.reduces": "As `-numReduceTasks`. 1 by default.",
  "mapreduce.job.queuename": "The queue. `default` by default.",
  "mapreduce.job.priority": "`VERY_HIGH` to `VERY_LOW`, or 5 to 1.",
  "mapreduce.job.user.name": "On a cluster, it must be the token's user.",
  "mapreduce.job.acl-{view,modify}-job": "Who else may see or kill the job: `user1,user2 group1,group2`, or `*`.",
  "mapreduce.job.cache.{files,archives}": "As `-cacheFile` and `-cacheArchive`.",
  "mapreduce.job.counters.max": "The most counters of the programs' own. 120 by default.",
  "mapreduce.job.maxtaskfailures.per.tracker": "After this many failures on a worker, the job avoids it.",
  "mapreduce.job.reduce.slowstart.completedmaps": "The share of maps that end before reduces start.",
  "mapreduce.job.running.{map,reduce}.limit": "The most tasks that run at a time.",
  "mapreduce.{map,reduce}.maxattempts": "4 by default.",
  "mapreduce.{map,reduce}.failures.maxpercent": "The share of tasks that may fail for good. 0 by default.",
  "mapreduce.{map,reduce}.speculative": "Whether a slow task gets a second attempt. True by default.",
  "mapreduce.{map,reduce}.{memory.mb,cpu.vcores}": "What each task needs. One that uses more memory is killed.",
  "mapreduce.{map,reduce}.resource.*": "The same, for any resource. `yarn.io/gpu` is `gpus`.",
  "mapreduce.{map,reduce}.env": "`A=1,B=$B:/more`, for the programs.",
  "mapreduce.{map,reduce}.env.*": "The same, for one variable.",
  "mapred.child.env": "The same, for a side that has no list of its own.",
  "mapreduce.reduce.input.limit": "The job fails if a reduce would get more bytes.",
  "mapreduce.task.timeout": "Milliseconds without reading, writing or stderr. 600000 by default, and 0 for never.",
  "stream.stderr.reporter.prefix": "`reporter:` by default.",
  "stream.jobconf.truncate.limit": "Cuts properties' values in the environment.",
};

export const SUPPORTED_PROPERTIES: Record<string, PropertyTable> = {
  "Jobs and tasks": JOB_PROPERTIES,
  "Records and files": FORMAT_PROPERTIES,
  Stores: {
    "fs.defaultFS": "[Where `hdfs:///…` and paths without a scheme are](../guides/hadoop-commands.md#paths).",
    "fs.trash.interval":
      "With more than 0 minutes, `fs -rm` moves files to `.Trash`. A NameNode's own setting wins.",
    "hadoop.shell.safely.delete.limit.num.files":
      "`fs -rm -safely` asks before it deletes more files than this, or 100.",
    ...STORE_PROPERTIES,
  },
};

const SET_BY_HOWDAH = "Howdah sets it for each task.";

/** A job's result does not depend on these, so nothing is said of them. */
export const IGNORED_PROPERTIES: PropertyTable = {
  "mapred.child.{java.opts,tmp,ulimit}": "There is no JVM.",
  "mapreduce.{map,reduce}.{java.opts,log.level}": "There is no JVM.",
  "mapreduce.job.{jar,jvm.numtasks,heap.memory-mb.ratio,log4j-properties-file,user.classpath.first}":
    "There is no JVM.",
  "mapreduce.{admin.,application.,jvm.,job.classloader,job.classpath.,task.profile}*": "There is no JVM.",
  "mapreduce.{user.classpath.first,task.classpath.user.precedence,task.tmp.dir}": "There is no JVM.",
  "mapreduce.{am,app-submission,job.am,job.ubertask}.*": "There is no application master.",
  "mapreduce.{client,cluster,jobhistory,jobtracker,tasktracker}.*":
    "The tracker has [settings](../guides/run-a-cluster.md) of its own.",
  "mapred.{cluster,jobtracker,tasktracker,hosts,job.tracker,system.dir,acls.enabled}*":
    "The tracker has [settings](../guides/run-a-cluster.md) of its own.",
  "mapreduce.framework.name": "The login or the home says where a job runs.",
  "mapreduce.{shuffle,ifile,reduce.shuffle,reduce.merge}.*": "The shuffle sizes itself.",
  "mapreduce.reduce.{input.buffer.percent,markreset.buffer.percent,memory.totalbytes}": "The shuffle sizes itself.",
  "mapreduce.map.{sort.spill.percent,combine.minspills}": "The shuffle sizes itself.",
  "mapreduce.job.{map.output.collector.class,reduce.shuffle.consumer.plugin.class}": "The shuffle sizes itself.",
  "map.sort.class": "The shuffle sizes itself.",
  "mapreduce.job.{speculative,reducer}.*": "[Scheduling](../concepts/scheduling.md) has the rules.",
  "mapreduce.job.{max.split.locations,split.metainfo.maxsize,finish-when-all-reducers-done}":
    "[Scheduling](../concepts/scheduling.md) has the rules.",
  "mapreduce.task.{exit.,stuck.,ping-,merge.progress.,combine.progress.}*":
    "[Scheduling](../concepts/scheduling.md) has the rules.",
  "mapreduce.input.fileinputformat.{list-status.num-threads,split.minsize.per.node,split.minsize.per.rack}":
    "Splits depend only on the input.",
  "mapreduce.{outputcommitter.,fileoutputcommitter.algorithm.,fileoutputcommitter.task.,job.committer.}*":
    "Each store has one way to commit.",
  "mapred.output.committer.class": "Each store has one way to commit.",
  "mapreduce.job.{cache.limit.,sharedcache.,local-fs.,dfs.storage.}*": "Howdah has [limits](limits.md) of its own.",
  "mapreduce.task.{userlog.limit.kb,spill.files.count.limit}": "Howdah has [limits](limits.md) of its own.",
  "mapreduce.job.counters.{groups.max,counter.name.max,group.name.max}":
    "Howdah has [limits](limits.md) of its own.",
  "mapreduce.job.{hdfs-servers,token.,send-token-conf,redacted-properties,emit-timeline-data}*":
    "It is for Hadoop's services.",
  "mapred.create.symlink": "Shipped files are always in the task's folder.",
  "mapreduce.job.cache.symlink.create": "Shipped files are always in the task's folder.",
  "mapreduce.{map,reduce}.skip.proc-count.auto-incr": "There is no skipping mode.",
  "mapreduce.{job.id,task.id,task.attempt.id,task.partition,task.ismap,task.output.dir}": SET_BY_HOWDAH,
  "mapreduce.map.input.{file,start,length}": SET_BY_HOWDAH,
  "mapreduce.{input.fileinputformat.inputdir,output.fileoutputformat.outputdir}": SET_BY_HOWDAH,
  ...IGNORED_FORMAT_PROPERTIES,
  "{yarn,dfs,fs,hadoop,ha,io,ipc,net,nfs,rpc,file,ftp,tfile,s3,security}.*":
    "Any other is for Hadoop's services or its Java clients.",
};

/** Whoever turns one of these on expects something that will not happen, and is told so. */
export const UNSUPPORTED_PROPERTIES: PropertyTable = {
  "mapreduce.job.end-notification.*": "Use the exit code, or `howdah job wait`.",
  "mapreduce.{job.skiprecords,job.skip.outdir,task.skip.start.attempts,map.skip.maxrecords,reduce.skip.maxgroups}":
    "There is no skipping mode. Catch bad records in the program, or set `mapreduce.map.failures.maxpercent`.",
  "mapreduce.{job,map,reduce}.node-label-expression":
    "Have workers declare a resource, and ask for it with `mapreduce.map.resource.NAME`.",
  "mapreduce.{map,reduce}.debug.script": "`howdah job replay` runs a failed map again.",
  "mapreduce.task.files.preserve.*": "`howdah job replay` runs a failed map again.",
  "mapreduce.job.encrypted-intermediate-data*": "Put the workers' folders on an encrypted disk.",
  "mapreduce.{job.max.map,task.local-fs.write-limit.bytes}": "Howdah has limits of its own.",
  "mapreduce.job.tags": "Use `mapreduce.job.name`, or `--key`.",
  "mapreduce.job.working.dir": "Give absolute paths.",
  "mapreduce.job.{map,combine,reduce,partitioner,inputformat,outputformat}.class":
    "Streaming does not read it. Use `-mapper`, `-combiner`, `-reducer`, `-partitioner`, `-inputformat` or `-outputformat`.",
  "mapred.{input,output}.format.class": "Streaming does not read it. Use `-inputformat` or `-outputformat`.",
  "mapreduce.input.multipleinputs.*": "Have one mapper look at `$mapreduce_map_input_file`.",
};

/** These name Java code that would change the result. */
export const REJECTED_PROPERTIES: PropertyTable = {
  "mapreduce.job.output.group.comparator.class":
    "A reducer sees every line in order, so have it compare the fields that make a group.",
  "mapreduce.input.pathFilter.class": "Choose the files with a glob in `-input`.",
};
