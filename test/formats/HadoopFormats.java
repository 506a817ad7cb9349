// Hadoop's own classes, as a server for hadoop-formats.test.js. Each line of stdin is a command and its arguments,
// between tabs, and is answered by one line.

import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.util.ReflectionUtils;

public class HadoopFormats {
  static final String ZSTANDARD = "org.apache.hadoop.io.compress.ZStandardCodec";
  static final long[] EDGES = {0, -1, 127, 128, -112, -113, 255, 256, -256, -257, Integer.MAX_VALUE, Integer.MIN_VALUE,
    1L << 32, (1L << 53) + 1, -(1L << 53) - 1, Long.MAX_VALUE, Long.MIN_VALUE};
  static final double[] FRACTIONS = {0.0, -0.0, 0.001, 1e-4, 1e7, 9999999, -1.5, 0.1, Double.NaN,
    Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, Float.MAX_VALUE};

  /** Hadoop's own Zstandard codec needs libhadoop, which no jar has. Aircompressor's stands in for it. */
  static Configuration conf() {
    Configuration conf = new Configuration(DEFAULTS) {
      @Override public Class<?> getClassByName(String name) throws ClassNotFoundException {
        return super.getClassByName(name.equals(ZSTANDARD) ? "io.airlift.compress.zstd.ZstdCodec" : name);
      }
    };
    conf.setInt("io.seqfile.compress.blocksize", 20_000);
    return conf;
  }

  static final Configuration DEFAULTS = new JobConf();

  public static void main(String[] ignored) throws Exception {
    Thread.currentThread().setContextClassLoader(HadoopFormats.class.getClassLoader());
    DEFAULTS.setClassLoader(HadoopFormats.class.getClassLoader());
    // This leaves out the .crc files, and a chmod process for each file.
    DEFAULTS.setClass("fs.file.impl", PlainFiles.class, org.apache.hadoop.fs.FileSystem.class);
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = commands.readLine()) != null; System.out.flush()) {
      try {
        byte[] answer = perform(line.split("\t", -1));
        System.out.println("ok " + Base64.getEncoder().encodeToString(answer));
      } catch (Throwable error) {
        System.out.println((error + " " + Arrays.toString(error.getStackTrace())).replace('\n', ' '));
      }
    }
    System.exit(0);
  }

  public static class PlainFiles extends org.apache.hadoop.fs.LocalFileSystem {
    public PlainFiles() {
      super(new org.apache.hadoop.fs.RawLocalFileSystem() {
        @Override public void setPermission(Path path, org.apache.hadoop.fs.permission.FsPermission permission) {}
      });
      setWriteChecksum(false);
    }
  }

  static byte[] perform(String[] words) throws Exception {
    Path path = new Path(words[1]);
    return switch (words[0]) {
      case "write" -> write(path, words[2], words[3], words[4], words[5], Integer.parseInt(words[6]));
      case "read" -> read(path, Long.parseLong(words[2]));
      case "compress" -> compress(words[1], words[2], Integer.parseInt(words[3]));
      case "decompress" -> codec(words[2]).createInputStream(new FileInputStream(words[1])).readAllBytes();
      case "unzstd" -> new com.github.luben.zstd.ZstdInputStream(new FileInputStream(words[1])).readAllBytes();
      case "lookUp" -> lookUp(path, words[2].split(","));
      case "job" -> job(words);
      default -> throw new IllegalArgumentException(words[0]);
    };
  }

  static CompressionCodec codec(String name) throws Exception {
    return (CompressionCodec) ReflectionUtils.newInstance(
        conf().getClassByName("org.apache.hadoop.io.compress." + name), conf());
  }

  static Writable sample(String type, int index, Random random) {
    long number = index < EDGES.length ? EDGES[index] : random.nextLong() >> random.nextInt(64);
    double fraction = index < FRACTIONS.length ? FRACTIONS[index] : (random.nextInt(2_000_000) - 1_000_000) / 1000.0;
    switch (type) {
      case "Text": return new Text(index % 50 == 0 ? "" : "w\u00e9" + random.nextInt(40) + " x".repeat(random.nextInt(90)));
      case "BytesWritable":
        byte[] bytes = new byte[random.nextInt(6)];
        random.nextBytes(bytes);
        return new BytesWritable(bytes);
      case "NullWritable": return NullWritable.get();
      case "BooleanWritable": return new BooleanWritable(random.nextBoolean());
      case "ByteWritable": return new ByteWritable((byte) number);
      case "ShortWritable": return new ShortWritable((short) number);
      case "IntWritable": return new IntWritable((int) number);
      case "LongWritable": return new LongWritable(number);
      case "VIntWritable": return new VIntWritable((int) number);
      case "VLongWritable": return new VLongWritable(number);
      case "FloatWritable": return new FloatWritable((float) fraction);
      case "DoubleWritable": return new DoubleWritable(fraction);
      case "MapWritable":
        MapWritable map = new MapWritable();
        String[] types = {"Text", "DoubleWritable", "BytesWritable", "VLongWritable", "NullWritable",
          "BooleanWritable", "FloatWritable", "LongWritable", "VIntWritable", "MapWritable"};
        for (int entry = random.nextInt(4); entry > 0; entry--)
          map.put(new IntWritable(entry), sample(types[random.nextInt(types.length)], index, random));
        return map;
      default: throw new IllegalArgumentException(type);
    }
  }

  static byte[] write(Path path, String key, String value, String type, String codec, int count) throws Exception {
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("written by"), new Text("a test"));
    Random random = new Random(count);
    try (SequenceFile.Writer writer = SequenceFile.createWriter(conf(), SequenceFile.Writer.file(path),
        SequenceFile.Writer.keyClass(Class.forName("org.apache.hadoop.io." + key)),
        SequenceFile.Writer.valueClass(Class.forName("org.apache.hadoop.io." + value)),
        SequenceFile.Writer.metadata(metadata), SequenceFile.Writer.syncInterval(2000),
        SequenceFile.Writer.compression(SequenceFile.CompressionType.valueOf(type), codec(codec)))) {
      for (int index = 0; index < count; index++) writer.append(sample(key, index, random), sample(value, index, random));
    }
    return new byte[0];
  }

  /** A line about the file, and then its records as text, read in splits of this size. */
  static byte[] read(Path path, long splitBytes) throws Exception {
    StringBuilder lines = new StringBuilder();
    try (SequenceFile.Reader reader = new SequenceFile.Reader(conf(), SequenceFile.Reader.file(path))) {
      lines.append(reader.getKeyClass().getSimpleName() + " " + reader.getValueClass().getSimpleName() + " "
          + reader.getCompressionType() + "\n");
    }
    for (long start = 0; start < new File(path.toString()).length(); start += splitBytes) {
      FileSplit split = new FileSplit(path, start, splitBytes, new String[0]);
      try (SequenceFileAsTextRecordReader reader = new SequenceFileAsTextRecordReader(conf(), split)) {
        for (Text key = new Text(), value = new Text(); reader.next(key, value);) lines.append(key + "\t" + value + "\n");
      }
    }
    return lines.toString().getBytes(StandardCharsets.UTF_8);
  }

  static byte[] compress(String path, String codec, int writeBytes) throws Exception {
    byte[] plain = Files.readAllBytes(new File(path).toPath());
    ByteArrayOutputStream stored = new ByteArrayOutputStream();
    try (OutputStream out = codec(codec).createOutputStream(stored)) {
      for (int at = 0; at < plain.length; at += writeBytes) out.write(plain, at, Math.min(writeBytes, plain.length - at));
    }
    return stored.toByteArray();
  }

  static byte[] lookUp(Path folder, String[] keys) throws Exception {
    StringJoiner values = new StringJoiner(",");
    try (MapFile.Reader reader = new MapFile.Reader(folder, conf())) {
      for (String key : keys) values.add(String.valueOf(reader.get(new Text(key), new Text())));
    }
    return values.toString().getBytes(StandardCharsets.UTF_8);
  }

  /** Runs a job in Hadoop's local mode. The words are its scratch folder, then name=value. */
  static byte[] job(String[] words) throws Exception {
    JobConf job = new JobConf(conf());
    job.set("hadoop.tmp.dir", words[1]);
    job.set("mapreduce.jobtracker.staging.root.dir", words[1] + "/staging");
    job.setInt("mapreduce.task.io.sort.mb", 1);
    for (String word : Arrays.copyOfRange(words, 2, words.length)) job.set(word.split("=", 2)[0], word.split("=", 2)[1]);
    RunningJob running = new JobClient(job).submitJob(job);
    while (!running.isComplete()) Thread.sleep(10);
    if (!running.isSuccessful()) throw new IOException("the job failed");
    return new byte[0];
  }
}
