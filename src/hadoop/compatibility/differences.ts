// Where Howdah differs from Hadoop on purpose, for docs/reference/hadoop-compatibility.md. The cells are Markdown.

export const DIFFERENCES_FROM_HADOOP: Record<string, [hadoop: string, howdah: string][]> = {
  Streaming: [
    ["Generic options must come first.", "Any order."],
    [
      "`mapreduce_map_input_file` of a file on HDFS starts with `hdfs:`.",
      "It names the place where the file really is, such as `file:DIR/data/logs/a`.",
    ],
    ["A `-cmdenv` value is cut at its first space.", "It is kept whole."],
    ["A key's values arrive in no fixed order.", "They arrive in input order: by file, then offset."],
    [
      "The default number of splits depends on the block size.",
      "[It depends on the input's size](../guides/streaming-jobs.md#input), so a map-only job may have another number of parts.",
    ],
    ["Streaming ignores `split.maxsize` for text input.", "It is honoured."],
    [
      "Under `-n`, `1` and `01`, or `12kg` and `12g`, get an order that is not always consistent.",
      "They are equal, and so keep their input order.",
    ],
    [
      "With a key field separator of several bytes, fields after the first are located wrongly.",
      "They are located exactly.",
    ],
    ["A record delimiter that can overlap itself can lose or double records at a split.", "It cannot."],
    [
      "A combiner's output must be sorted, and its keys are cut to one field.",
      "It is sorted again. Its keys keep the mapper's number of fields, if the separators agree and the reducer's number is unset.",
    ],
    ["A script with CRLF or a byte order mark does not start.", "It runs."],
    ["UTF-16 input is garbled.", "It is refused if it has a byte order mark."],
    [
      "`-mapdebug` and `-reducedebug` name a script for failed tasks.",
      "They get a warning. `howdah job replay` runs a failed map again.",
    ],
    [
      "`-libjars` go on the class path of the task's JVM.",
      "They are in the task's folder, and on the programs' `CLASSPATH` as `./NAME`.",
    ],
    ["A task gets 1 GB unless it asks for more.", "It is held to no limit unless it or its queue names one."],
    [
      "Tasks see every property, defaults and secrets included.",
      "They see those that are set, less stores' keys and the secrets in the site's files.",
    ],
  ],
  "Formats and library classes": [
    [
      "A job with library classes must declare the classes of its keys and values.",
      "Only one that sorts a SequenceFile's own records must.",
    ],
    ["`LongSumReducer` takes only `LongWritable` values.", "It also takes the digits that a program prints."],
    [
      "A program's output that ends after a key, or at a list's end mark, is dropped from there on.",
      "The job fails.",
    ],
    ["The XML reader drops a last record that has no end mark.", "The job fails."],
    ["The XML reader takes compressed files as they are stored.", "They are decompressed."],
    [
      "The XML reader misses a mark that follows a false start of one, and can cut records at a split or at `maxrec`.",
      "It does neither. With `slowmatch`, each file is read by one map.",
    ],
    ["`AutoInputFormat` takes text that starts with `SEQ` for a SequenceFile.", "It is read as text."],
    [
      "The separator of `FieldSelectionMapReduce` is a pattern.",
      "It is plain text. A single mark such as `|` means itself, and any longer pattern is refused.",
    ],
    ["`RegexMapper` fails on a match in which its group took no part.", "That match is left out."],
    ["Patterns may be possessive or atomic, nest classes, and set flags anywhere.", "Those are refused."],
    ["A SequenceFile can be compressed with bzip2 by `RECORD`.", "Such files are read, but written by `BLOCK`."],
    ["`SequenceFileInputFormat` reads a folder that is a MapFile.", "Name its data: `-input 'out/part-*/data'`."],
    ["`NullOutputFormat` accepts an output folder that exists.", "It is refused, as for any job."],
    ["Keys of any comparable class can be sorted.", "Text, bytes, typed bytes, numbers and nulls can."],
  ],
  Commands: [
    ["The streaming jar must exist.", "Any path will do, if its name has `streaming` and ends in `.jar`."],
    [
      "A missing input or an existing output is found before there is a job.",
      "The job's first step finds it, so a job id is printed. The exit code is the same.",
    ],
    [
      "An interrupted client leaves its job running.",
      "SIGINT and SIGTERM kill the job. `-background` leaves it to run.",
    ],
    ["Counters include those of the JVM and of file systems.", "Only records, bytes and tasks are counted."],
    ["A failed attempt shows a Java stack trace.", "It shows the cause, and the end of the program's stderr."],
    [
      "`hadoop-env.sh`, `log4j.properties` and the schedulers' files are read.",
      "They are not. Queues are in the tracker's [settings](../guides/run-a-cluster.md#settings).",
    ],
    ["`-jt` and `yarn.resourcemanager.*` choose the cluster.", "The home, the login or `HOWDAH_TRACKER` does."],
    ["`mapred job -list` shows memory, and `-status` the job's file.", "Those are `N/A` and empty."],
    [
      "Everyone can list every application.",
      "Each user sees the jobs that they [may view](../guides/security.md).",
    ],
    [
      "`yarn logs` has a `syslog`, and an application master's logs.",
      "It has each attempt's `stderr` and `stdout`. A local job keeps only the end of its failures' stderr.",
    ],
    ["The REST routes are open by default, and can submit and kill.", "They need a token, and only read."],
    [
      "A Java class, or another jar, runs.",
      "It is refused, with [what to do instead](../guides/migrate-from-hadoop.md#java).",
    ],
  ],
  "The file shell": [
    [
      "Only the scheme and host of `fs.defaultFS` count.",
      "Its path is the root, so it can be a folder or a prefix in a bucket.",
    ],
    [
      "A local file gets a `.crc` file, and a local folder shows its size.",
      "There is none, and a folder's size is 0, as on HDFS.",
    ],
    [
      "A copy is written as `NAME._COPYING_`, or with `-d` in place.",
      "It is written under a hidden name, which no job reads. `-d`, `-l`, `-t`, `-q` and `-crc` have no effect.",
    ],
    ["`-cp -p` keeps the owner too.", "It keeps the time and the mode. On S3 it warns that it cannot."],
    [
      "A copy or a move that fails or is interrupted leaves what it has written, `_SUCCESS` included.",
      "[A new folder appears whole or not at all](../guides/hadoop-commands.md#the-file-shell), and markers go last.",
    ],
    ["A copy to S3 needs its parent folder.", "It needs none."],
    ["`-rm -r /` is tried, like any other path.", "The root is never removed."],
    [
      "Links to folders are followed at any depth.",
      "`-ls -R`, `-du`, `-count`, `-find` and `-R` follow only those that they are given.",
    ],
    [
      "`-ls -u -e`, `-count -t -e -s` and `-stat %x` show access times, erasure coding, storage types and snapshots.",
      "They are refused.",
    ],
    ["Bad usage prints the form of every command.", "It prints that of the one command."],
  ],
};
