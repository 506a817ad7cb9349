// Where Howdah differs from Hadoop on purpose, for docs/reference/hadoop-compatibility.md. The cells are Markdown.

export const DIFFERENCES_FROM_HADOOP: Record<string, [hadoop: string, howdah: string][]> = {
  Streaming: [
    ["Generic options must come first.", "Options may come in any order."],
    [
      "`mapreduce_map_input_file` of a file on HDFS starts with `hdfs:`.",
      "The variable has the file's real location, such as `file:DIR/data/logs/a`.",
    ],
    ["A `-cmdenv` value is cut at its first space.", "The whole value is kept."],
    ["A key's values arrive in no fixed order.", "The values arrive in input order: by file, and then by offset."],
    [
      "The default number of splits depends on the block size.",
      "The number [depends on the input's size](../guides/streaming-jobs.md#input), so a map-only job may write a different number of part files.",
    ],
    ["Streaming ignores `split.maxsize` for text input.", "`split.maxsize` is honoured."],
    [
      "In a numeric sort with `-n`, keys such as `1` and `01`, or `12kg` and `12g`, are not always ordered consistently.",
      "Such keys compare as equal, and so keep their input order.",
    ],
    [
      "With a key field separator of several bytes, fields after the first are located wrongly.",
      "Every field is located correctly.",
    ],
    [
      "With a record delimiter that can overlap itself, records at a split boundary can be lost or duplicated.",
      "No record is lost or duplicated.",
    ],
    [
      "A combiner's output must be sorted, and its keys are cut to one field.",
      "A combiner's output is sorted again. Its keys have as many fields as the mapper's keys, if the map and reduce separators are the same and the reducer's number of key fields is not set.",
    ],
    ["A script with CRLF or a byte order mark does not start.", "Such a script runs."],
    ["UTF-16 input is garbled.", "UTF-16 input is refused if it has a byte order mark."],
    [
      "`-mapdebug` and `-reducedebug` name a script for failed tasks.",
      "These options only cause a warning. `howdah job replay` runs a failed map task again for debugging.",
    ],
    [
      "`-libjars` go on the class path of the task's JVM.",
      "The jars are in the task's folder, and on the programs' `CLASSPATH` as `./NAME`.",
    ],
    [
      "A task gets 1 GB unless it asks for more.",
      "A task has no memory limit unless its job or its queue sets one.",
    ],
    [
      "Tasks see every property, defaults and secrets included.",
      "Tasks see only the properties that are set, without credentials for stores and without the secrets in the site files.",
    ],
  ],
  "Formats and library classes": [
    [
      "A job with library classes must declare the classes of its keys and values.",
      "Only a job that sorts the records of a SequenceFile, with no mapper or one that keeps or swaps the key and the value, must declare them.",
    ],
    ["`LongSumReducer` takes only `LongWritable` values.", "It also takes the digits that a program prints."],
    [
      "If a program's binary output ends after a key, or has a stray end-of-list mark, the rest is silently dropped.",
      "The job fails.",
    ],
    ["The XML reader drops a last record that has no end mark.", "The job fails."],
    ["The XML reader does not decompress files.", "Compressed files are decompressed."],
    [
      "The XML reader misses a mark that directly follows a partial match, and can truncate records at a split or at `maxrec`.",
      "The reader finds every mark and keeps records whole. With `slowmatch`, each file is read by one map task.",
    ],
    ["`AutoInputFormat` takes text that starts with `SEQ` for a SequenceFile.", "Such a file is read as text."],
    [
      "The separator of `FieldSelectionMapReduce` is a regular expression.",
      "The separator is plain text. A single character such as `|` means itself, and a longer regular expression is refused.",
    ],
    ["`RegexMapper` fails on a match in which its group took no part.", "That match is left out."],
    [
      "Regular expressions may have possessive quantifiers, atomic groups, nested classes, and flags at any position.",
      "Those constructs are refused.",
    ],
    [
      "A SequenceFile can be compressed with bzip2 by `RECORD`.",
      "Such files can be read, but bzip2 output is always compressed by `BLOCK`.",
    ],
    [
      "`SequenceFileInputFormat` reads a folder that is a MapFile.",
      "You must name the MapFile's data file: `-input 'out/part-*/data'`.",
    ],
    [
      "`NullOutputFormat` accepts an output folder that exists.",
      "An existing output folder is refused, as for any job.",
    ],
    [
      "Keys of any comparable class can be sorted.",
      "Only text, bytes, typed bytes, numbers and nulls can be sorted.",
    ],
  ],
  Commands: [
    ["The streaming jar must exist.", "Any path will do, if its name has `streaming` and ends in `.jar`."],
    [
      "A missing input or an existing output is found before there is a job.",
      "The job's plan finds the problem, so a job id is printed. The exit code is the same.",
    ],
    [
      "An interrupted client leaves its job running.",
      "SIGINT and SIGTERM kill the job. Use `-background` to leave the job running.",
    ],
    ["Counters include those of the JVM and of file systems.", "Only records, bytes and tasks are counted."],
    [
      "A failed attempt shows a Java stack trace.",
      "A failed attempt shows its cause, and the end of the program's stderr.",
    ],
    [
      "`hadoop-env.sh`, `log4j.properties` and the schedulers' files are read.",
      "Those files are not read. Queues are defined in the tracker's [settings](../guides/run-a-cluster.md#settings).",
    ],
    [
      "`-jt` and `yarn.resourcemanager.*` choose the cluster.",
      "The Hadoop home, `howdah login` or `HOWDAH_TRACKER` chooses the cluster.",
    ],
    [
      "`mapred job -list` shows memory, and `-status` the job's file.",
      "The memory is `N/A`, and the job's file is empty.",
    ],
    [
      "Everyone can list every application.",
      "Each user sees the jobs that they [may view](../guides/security.md).",
    ],
    [
      "`yarn logs` has a `syslog`, and an application master's logs.",
      "It has each attempt's `stderr` and `stdout`.",
    ],
    [
      "The REST routes are open by default, and can submit and kill.",
      "The routes need a token, and are read-only.",
    ],
    [
      "A Java class, or another jar, runs.",
      "It runs in a Hadoop home that was made with `--java` or `--hadoop-libs`, and is refused in any other.",
    ],
  ],
  "The file shell": [
    [
      "Only the scheme and host of `fs.defaultFS` count.",
      "The path of `fs.defaultFS` is the root, so the file system can be a folder or a prefix in a bucket.",
    ],
    [
      "A local file gets a `.crc` file, and a local folder shows its size.",
      "No `.crc` file is written, and a folder's size is 0, as on HDFS.",
    ],
    [
      "A copy is written as `NAME._COPYING_`, or with `-d` in place.",
      "A copy is written under a hidden name, which no job reads. `-d`, `-l`, `-t`, `-q` and `-crc` have no effect.",
    ],
    [
      "`-cp -p` keeps the owner too.",
      "`-cp -p` keeps only the time and the mode. On S3 it warns that it cannot keep them.",
    ],
    [
      "A copy or a move that fails or is interrupted leaves what it has written, `_SUCCESS` included.",
      "[A new folder appears whole or not at all](../guides/hadoop-commands.md#interrupted-copies-and-moves), and markers such as `_SUCCESS` are written last.",
    ],
    ["A copy to S3 needs its parent folder.", "The parent folder need not exist."],
    ["`-rm -r /` is tried, like any other path.", "The root is never removed."],
    [
      "Links to folders are followed at any depth.",
      "`-ls -R`, `-du`, `-count`, `-find` and `-R` follow only the links that are named as arguments.",
    ],
    [
      "`-ls -u -e`, `-count -t -e -s` and `-stat %x` show access times, erasure coding, storage types and snapshots.",
      "Those options are refused.",
    ],
    ["Bad usage prints the form of every command.", "Bad usage prints the form of only the command that was used."],
  ],
};
