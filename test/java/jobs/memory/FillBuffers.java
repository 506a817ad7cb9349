import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.NLineInputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Shuffles far more than a task's heap holds. Each argument is one map's number of records and size of value. */
public class FillBuffers extends Configured implements Tool {
  public static class Generate extends Mapper<Object, Text, IntWritable, BytesWritable> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      String[] numbers = line.toString().split("x");
      BytesWritable value = new BytesWritable(new byte[Integer.parseInt(numbers[1])]);
      for (int left = Integer.parseInt(numbers[0]); left > 0; left--) {
        // An odd multiplier gives each record of a map its own key.
        context.write(new IntWritable(left * 0x9e3779b1), value);
      }
    }
  }

  public static class CheckOrder extends Reducer<IntWritable, BytesWritable, Text, Text> {
    private long previous = Long.MIN_VALUE;
    private long records;
    private long bytes;

    @Override
    protected void reduce(IntWritable key, Iterable<BytesWritable> values, Context context) throws IOException {
      if (key.get() <= previous) throw new IOException(key + " follows " + previous);
      previous = key.get();
      for (BytesWritable value : values) {
        records++;
        bytes += value.getLength();
      }
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      context.write(new Text(records + " records"), new Text(bytes + " bytes"));
    }
  }

  @Override
  public int run(String[] maps) throws Exception {
    Job job = Job.getInstance(getConf());
    job.setJarByClass(FillBuffers.class);
    job.setInputFormatClass(NLineInputFormat.class);
    job.setMapperClass(Generate.class);
    job.setMapOutputKeyClass(IntWritable.class);
    job.setMapOutputValueClass(BytesWritable.class);
    job.setReducerClass(CheckOrder.class);
    Files.write(new File("maps").toPath(), Arrays.asList(maps));
    NLineInputFormat.addInputPath(job, new Path("maps"));
    TextOutputFormat.setOutputPath(job, new Path("out"));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new FillBuffers(), arguments));
  }
}
