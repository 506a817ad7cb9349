// The part of the property catalogue that covers formats, codecs, stages and the shuffle.

/** The meanings are Markdown. In a name, `{a,b}` stands for each of the alternatives. */
export const FORMAT_PROPERTIES: Record<string, string> = {
  "mapreduce.job.maps": "The number of splits to aim for.",
  "mapreduce.input.fileinputformat.split.{minsize,maxsize}":
    "The smallest and the largest size of a split, in bytes.",
  "mapreduce.input.fileinputformat.input.dir.recursive":
    "Whether input folders are read recursively. If not, a folder inside an input folder is an error.",
  "mapreduce.input.lineinputformat.linespermap":
    "The number of lines that `NLineInputFormat` gives each map task. The default is 1.",
  "mapreduce.input.keyvaluelinerecordreader.key.value.separator":
    "The separator between key and value for `KeyValueTextInputFormat`. Only its first character is used. The default is a tab.",
  "mapreduce.input.linerecordreader.line.maxlength":
    "Input lines of this many bytes or more are skipped and counted.",
  "textinputformat.record.delimiter": "The text that ends an input record, instead of a line break.",
  "fixedlengthinputformat.record.length": "The length of a record for `FixedLengthInputFormat`, in bytes.",
  "stream.recordreader.{class,begin,end,slowmatch}":
    "The record reader and its options, which `-inputreader` also sets.",

  "mapred.{mapper,combiner,reducer,partitioner}.class":
    "Used when `-mapper`, `-combiner`, `-reducer` or `-partitioner` is not given.",
  "stream.map.input.ignoreKey":
    "If true, a mapper that reads lines receives only the values. The default is true for `TextInputFormat`.",
  "stream.{map,reduce}.{input,output}":
    "How a program reads or writes records: `text` (the default), `keyonlytext`, `typedbytes` or `rawbytes`. `-io` sets all four properties.",
  "stream.{map,reduce}.{input,output}.field.separator":
    "The separator between key and value in a program's input or output. The default is a tab.",
  "stream.num.{map,reduce}.output.key.fields":
    "How many fields at the start of a printed line form its key. The default is 1.",
  "stream.io.identifier.resolver.class": "Only Hadoop's own `IdentifierResolver` is accepted.",
  "stream.non.zero.exit.is.failure":
    "Whether a program's non-zero exit code fails the attempt. The default is true.",
  "stream.minRecWrittenToEnableSkip_":
    "Once a program has been given this many records, it may exit without reading the rest. By default, that fails the attempt with `INPUT_UNREAD`.",
  "mapreduce.mapper.regex": "The regular expression of `RegexMapper`.",
  "mapreduce.mapper.regexmapper..group":
    "The group of the match that `RegexMapper` emits. The default is 0, which is the whole match.",
  "mapreduce.fieldsel.data.field.separator":
    "The field separator of `FieldSelectionMapReduce`. The default is a tab.",
  "mapreduce.fieldsel.{map,reduce}.output.key.value.fields.spec":
    "The fields that `FieldSelectionMapReduce` selects, as in `4,0-2:5,7-`.",
  "mapreduce.{map,job}.output.{key,value}.class":
    "The classes of the keys and values. They are needed only when a SequenceFile's records are sorted and no program or library class determines them.",

  "mapreduce.job.output.key.comparator.class":
    "One of the built-in comparators. Without one, keys sort in the natural order of their class.",
  "mapreduce.partition.keycomparator.options":
    "The sort order of `KeyFieldBasedComparator`: `-kF[.C][nr][,F[.C][nr]]`, `-n`, `-r` or `-nr`.",
  "mapreduce.partition.keypartitioner.options": "The parts of the key that `KeyFieldBasedPartitioner` hashes.",
  "num.key.fields.for.partition":
    "The number of fields at the start of the key that `KeyFieldBasedPartitioner` hashes, as an alternative to its options.",
  "mapreduce.map.output.key.field.separator":
    "The separator between a key's fields, for the `KeyFieldBased` comparator and partitioner. The default is a tab.",
  "mapreduce.partition.binarypartitioner.{left,right}.offset":
    "The first and last byte that `BinaryPartitioner` hashes.",
  "mapreduce.task.io.sort.mb": "The size of each map task's sort buffer, in MiB. The default is 128.",
  "mapreduce.task.io.sort.factor":
    "The most sorted runs that one merge reads, not counting small ones in memory. The default is 200.",
  "mapreduce.map.output.compress": "Whether spills and map output are compressed.",
  "mapreduce.map.output.compress.codec":
    "Map output is compressed with deflate if this names a zlib, bzip2 or Zstandard codec, and otherwise with LZ4.",

  "mapreduce.output.textoutputformat.separator":
    "The separator between key and value in part files. The default is a tab.",
  "mapreduce.output.fileoutputformat.compress": "Whether part files are compressed.",
  "mapreduce.output.fileoutputformat.compress.codec": "The codec for part files. The default is `DefaultCodec`.",
  "mapreduce.output.fileoutputformat.compress.type":
    "How SequenceFiles are compressed: `NONE`, `RECORD` (the default) or `BLOCK`.",
  "zlib.compress.level":
    "The level of gzip and deflate output, from `BEST_SPEED` through `TWO` and so on to `BEST_COMPRESSION`.",
  "io.compression.codec.zstd.level": "The level of Zstandard output. The default is 3.",
  "io.seqfile.compress.blocksize":
    "The size of a SequenceFile's block, in bytes. The default is 1,000,000, and the maximum is 16 MiB.",
  "io.map.index.interval": "A MapFile's index has one entry for every this many keys. The default is 128.",
  "mapreduce.output.seqbinaryoutputformat.{key,value}.class":
    "The classes that `SequenceFileAsBinaryOutputFormat` declares for its keys and values.",
  "mapreduce.output.lazyoutputformat.outputformat": "The output format that `LazyOutputFormat` wraps.",
  "mapred.outputformat.numOfTrailingLegs":
    "The `Multiple…` output formats cannot name their files after the input, so they refuse any value other than 0.",
  "mapreduce.fileoutputcommitter.marksuccessfuljobs": "Whether the job writes `_SUCCESS`. The default is true.",
};

export const IGNORED_FORMAT_PROPERTIES: Record<string, string> = {
  "stream.recordreader.{maxrec,lookahead}": "A record may be up to 64 MiB, whatever these properties say.",
  "io.compression.codecs": "The built-in codecs are always available.",
  "io.compression.codec.{snappy,lz4,zstd}.buffersize":
    "Howdah reads data of any buffer size, and writes data that fits Hadoop's default buffer.",
  "io.compression.codec.lz4.use.lz4hc": "Howdah has only one LZ4 compressor.",
  "io.seqfile.compression.type": "As in Hadoop, a job's output follows `compress.type`.",
};
