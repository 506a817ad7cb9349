import java.io.*;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.NLineInputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.*;

/**
 * Sorts random records of every kind of key, with and without a combiner. A job for each case would take minutes, so
 * one job has a reduce for each case, and map N feeds reduce N modulo the number of cases. The input has a seed a line.
 */
public class SortEverything extends Configured implements Tool {
  private static final int CASES = 2 * KeyKinds.values().length;
  /** The numbers of records in the maps of one case. They give many spills, two spills, one spill and no output. */
  private static final int[] RECORDS_BY_ROUND = {25_000, 9_000, 300, 0};

  static KeyKinds kindOf(Configuration conf) {
    return KeyKinds.values()[caseOf(conf) / 2];
  }

  static int caseOf(Configuration conf) {
    return conf.getInt(MRJobConfig.TASK_PARTITION, 0) % CASES;
  }

  /** A task creates its output format before it looks at its key class, its comparator or its combiner. */
  public static class ChooseCase extends TextOutputFormat<Text, Text> implements Configurable {
    @Override
    public void setConf(Configuration conf) {
      if (conf.get(MRJobConfig.TASK_PARTITION) == null) return;
      KeyKinds kind = kindOf(conf);
      conf.set(MRJobConfig.MAP_OUTPUT_KEY_CLASS, kind.keyClass.getName());
      if (kind.comparatorClass != null) conf.set(MRJobConfig.KEY_COMPARATOR, kind.comparatorClass.getName());
      if (caseOf(conf) % 2 == 1) conf.set(MRJobConfig.COMBINE_CLASS_ATTR, AddValues.class.getName());
    }

    @Override
    public Configuration getConf() {
      return null;
    }
  }

  public static class ToOwnCase extends Partitioner<Writable, BytesWritable> implements Configurable {
    private int partition;

    @Override
    public void setConf(Configuration conf) {
      partition = caseOf(conf);
    }

    @Override
    public Configuration getConf() {
      return null;
    }

    @Override
    public int getPartition(Writable key, BytesWritable value, int partitions) {
      return partition;
    }
  }

  public static class Generate extends Mapper<Object, Text, Writable, BytesWritable> {
    @Override
    protected void map(Object offset, Text seed, Context context) throws IOException, InterruptedException {
      int index = context.getTaskAttemptID().getTaskID().getId();
      Random random = new Random(Long.parseLong(seed.toString()) * 1000 + index);
      KeyKinds kind = kindOf(context.getConfiguration());
      for (int left = RECORDS_BY_ROUND[index / CASES]; left > 0; left--) {
        byte[] value = new byte[random.nextInt(30_000) == 0 ? 1_500_000 : random.nextInt(100)];
        random.nextBytes(value);
        context.write(kind.generator.apply(random), new BytesWritable(value));
      }
    }
  }

  /** The sum does not depend on the order of the values, or on how often a combiner ran. */
  static long sum(Iterable<BytesWritable> values) {
    long sum = 0;
    for (BytesWritable value : values) {
      boolean isSum = value.getLength() == Long.BYTES;
      sum += isSum ? ByteBuffer.wrap(value.getBytes()).getLong() : value.hashCode();
    }
    return sum;
  }

  public static class AddValues extends Reducer<Writable, BytesWritable, Writable, BytesWritable> {
    @Override
    protected void reduce(Writable key, Iterable<BytesWritable> values, Context context)
        throws IOException, InterruptedException {
      context.write(key, new BytesWritable(ByteBuffer.allocate(Long.BYTES).putLong(sum(values)).array()));
    }
  }

  /** Checks that the keys rise under the job's comparator, and writes a digest of all the groups in their order. */
  public static class Digest extends Reducer<Writable, BytesWritable, Text, Text> {
    private KeyKinds kind;
    private RawComparator<?> comparator;
    private byte[] previous;
    private long groups;
    private long digest;

    @Override
    protected void setup(Context context) {
      kind = kindOf(context.getConfiguration());
      comparator = context.getSortComparator();
    }

    @Override
    protected void reduce(Writable key, Iterable<BytesWritable> values, Context context) throws IOException {
      DataOutputBuffer serialized = new DataOutputBuffer();
      key.write(serialized);
      byte[] bytes = Arrays.copyOf(serialized.getData(), serialized.getLength());
      if (previous != null && comparator.compare(previous, 0, previous.length, bytes, 0, bytes.length) >= 0) {
        throw new IOException("Group " + groups + " of " + kind + " is out of order.");
      }
      previous = bytes;
      boolean ignoresCase = kind == KeyKinds.TEXT_IN_ANY_CASE;
      int keyHash = ignoresCase ? key.toString().toLowerCase().hashCode() : Arrays.hashCode(bytes);
      digest = (digest * 31 + keyHash) * 31 + sum(values);
      groups++;
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      context.write(new Text(kind.name()), new Text(groups + " groups, digest " + digest));
    }
  }

  @Override
  public int run(String[] arguments) throws Exception {
    Job job = Job.getInstance(getConf());
    job.getConfiguration().setInt(MRJobConfig.IO_SORT_MB, 1);
    job.getConfiguration().setInt(MRJobConfig.MAP_MAX_ATTEMPTS, 1);
    job.getConfiguration().setInt(MRJobConfig.REDUCE_MAX_ATTEMPTS, 1);
    job.setJarByClass(SortEverything.class);
    job.setInputFormatClass(NLineInputFormat.class);
    job.setMapperClass(Generate.class);
    job.setMapOutputValueClass(BytesWritable.class);
    job.setPartitionerClass(ToOwnCase.class);
    job.setReducerClass(Digest.class);
    job.setNumReduceTasks(CASES);
    job.setOutputFormatClass(ChooseCase.class);
    List<String> seeds = Collections.nCopies(CASES * RECORDS_BY_ROUND.length, arguments[0]);
    Files.write(new File("seeds").toPath(), seeds);
    NLineInputFormat.addInputPath(job, new Path("seeds"));
    ChooseCase.setOutputPath(job, new Path("out"));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new SortEverything(), arguments));
  }
}
