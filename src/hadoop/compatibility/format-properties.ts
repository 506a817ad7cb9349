// The properties of formats, codecs, stages and the shuffle: a part of property-catalogue.ts.

/** Meanings are Markdown. Braces in a name stand for each of their words. */
export const FORMAT_PROPERTIES: Record<string, string> = {
  "mapreduce.job.maps": "The number of splits to aim for.",
  "mapreduce.input.fileinputformat.split.{minsize,maxsize}": "Bounds on a split, in bytes.",
  "mapreduce.input.fileinputformat.input.dir.recursive": "Without it, a folder inside an input folder is an error.",
  "mapreduce.input.lineinputformat.linespermap": "For `NLineInputFormat`. 1 by default.",
  "mapreduce.input.keyvaluelinerecordreader.key.value.separator":
    "For `KeyValueTextInputFormat`. Its first character counts. A tab by default.",
  "mapreduce.input.linerecordreader.line.maxlength": "Skips and counts input lines of this many bytes or more.",
  "textinputformat.record.delimiter": "Ends records, in place of line breaks.",
  "fixedlengthinputformat.record.length": "For `FixedLengthInputFormat`, in bytes.",
  "stream.recordreader.{class,begin,end,slowmatch}": "What `-inputreader` sets.",

  "mapred.{mapper,combiner,reducer,partitioner}.class": "As the options, when those are not given.",
  "stream.map.input.ignoreKey":
    "Gives a mapper that reads lines only the values. True by default for `TextInputFormat`.",
  "stream.{map,reduce}.{input,output}":
    "`text` (the default), `keyonlytext`, `typedbytes` or `rawbytes`. `-io` sets all four.",
  "stream.{map,reduce}.{input,output}.field.separator":
    "Between key and value, to and from the programs. A tab by default.",
  "stream.num.{map,reduce}.output.key.fields": "The fields of a printed line that are its key. 1 by default.",
  "stream.io.identifier.resolver.class": "Only Hadoop's own `IdentifierResolver` is accepted.",
  "stream.non.zero.exit.is.failure": "True by default.",
  "stream.minRecWrittenToEnableSkip_": "After this many records, a program may stop reading.",
  "mapreduce.mapper.regex": "The pattern of `RegexMapper`.",
  "mapreduce.mapper.regexmapper..group": "The group that `RegexMapper` gives. 0, the whole match, by default.",
  "mapreduce.fieldsel.data.field.separator": "For `FieldSelectionMapReduce`. A tab by default.",
  "mapreduce.fieldsel.{map,reduce}.output.key.value.fields.spec": "What it selects, as in `4,0-2:5,7-`.",
  "mapreduce.{map,job}.output.{key,value}.class":
    "The classes in SequenceFiles whose records are sorted with no program or library class to say. Otherwise they are known.",

  "mapreduce.job.output.key.comparator.class":
    "One of the comparators. Without one, keys have their class's order.",
  "mapreduce.partition.keycomparator.options": "`-kF[.C][nr][,F[.C][nr]]`, `-n`, `-r`, `-nr`.",
  "mapreduce.partition.keypartitioner.options": "What `KeyFieldBasedPartitioner` hashes.",
  "num.key.fields.for.partition": "Or, how many of the first fields it hashes.",
  "mapreduce.map.output.key.field.separator": "Between the fields that those two classes see. A tab by default.",
  "mapreduce.partition.binarypartitioner.{left,right}.offset":
    "The first and last byte that `BinaryPartitioner` hashes.",
  "mapreduce.task.io.sort.mb": "Each map's sort buffer. 128 by default.",
  "mapreduce.task.io.sort.factor": "The most runs in one merge, beside small ones in memory. 200 by default.",
  "mapreduce.map.output.compress": "Compresses spills, and what maps give reduces.",
  "mapreduce.map.output.compress.codec":
    "The zlib, bzip2 and Zstandard codecs choose deflate for that. Any other, or none, chooses LZ4.",

  "mapreduce.output.textoutputformat.separator": "Between key and value in part files. A tab by default.",
  "mapreduce.output.fileoutputformat.compress": "Compresses part files.",
  "mapreduce.output.fileoutputformat.compress.codec": "One of the codecs. `DefaultCodec` by default.",
  "mapreduce.output.fileoutputformat.compress.type":
    "For SequenceFiles: `NONE`, `RECORD` (the default) or `BLOCK`.",
  "zlib.compress.level": "For gzip and deflate output: `BEST_SPEED`, `TWO` and so on, `BEST_COMPRESSION`.",
  "io.compression.codec.zstd.level": "For Zstandard output. 3 by default.",
  "io.seqfile.compress.blocksize":
    "The bytes in a block of a SequenceFile: 1,000,000 by default, and at most 16 MiB.",
  "io.map.index.interval": "A MapFile's index has one key in this many. 128 by default.",
  "mapreduce.output.seqbinaryoutputformat.{key,value}.class":
    "What `SequenceFileAsBinaryOutputFormat` says that its bytes are.",
  "mapreduce.output.lazyoutputformat.outputformat": "The format behind `LazyOutputFormat`.",
  "mapred.outputformat.numOfTrailingLegs": "Refused, unless it is 0.",
  "mapreduce.fileoutputcommitter.marksuccessfuljobs": "Writes `_SUCCESS`. True by default.",
};

export const IGNORED_FORMAT_PROPERTIES: Record<string, string> = {
  "stream.recordreader.{maxrec,lookahead}": "A record may have up to 64 MiB, whatever they say.",
  "io.compression.codecs": "The built-in codecs are always there.",
  "io.compression.codec.{snappy,lz4,zstd}.buffersize":
    "Any size is read, and what is written fits Hadoop's default.",
  "io.compression.codec.lz4.use.lz4hc": "There is one LZ4 compressor.",
  "io.seqfile.compression.type": "As in Hadoop, a job's output follows `compress.type`.",
};
