import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Sorts the lines of INPUT into OUTPUT, each with the name of the attempt that wrote it, and makes a side-effect file
 * for each reduce attempt. The attempt that the property `mute` names writes nothing.
 */
public class SignLines extends Configured implements Tool {
  public static class Read extends Mapper<LongWritable, Text, Text, Text> {
    @Override
    protected void setup(Context context) throws IOException {
      byte[] secret = context.getCredentials().getSecretKey(new Text("password"));
      System.err.println("The password has " + secret.length + " bytes.");
      Faults.reach(context.getConfiguration(), Faults.nameOf(context.getTaskAttemptID()) + ".started");
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(line, new Text());
    }
  }

  public static class Sign extends Reducer<Text, Text, Text, Text> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      Configuration job = context.getConfiguration();
      String attempt = Faults.nameOf(context.getTaskAttemptID());
      Faults.reach(job, attempt + ".started");
      if (attempt.equals(job.get("mute"))) return;
      while (context.nextKey()) context.write(context.getCurrentKey(), new Text(attempt));
      Path side = new Path(FileOutputFormat.getWorkOutputPath(context), "side/" + attempt);
      side.getFileSystem(job).create(side).close();
      Faults.reach(job, attempt + ".written");
    }
  }

  static Job define(Configuration properties, String input, String output) throws IOException {
    Job job = Job.getInstance(properties, "sign lines");
    job.setJarByClass(SignLines.class);
    job.setMapperClass(Read.class);
    job.setReducerClass(Sign.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    job.getCredentials().addSecretKey(new Text("password"), "open sesame, open".getBytes(StandardCharsets.UTF_8));
    LazyOutputFormat.setOutputFormatClass(job, Committers.class);
    FileInputFormat.addInputPath(job, new Path(input));
    FileOutputFormat.setOutputPath(job, new Path(output));
    return job;
  }

  @Override
  public int run(String[] paths) throws Exception {
    return define(getConf(), paths[0], paths[1]).waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new SignLines(), arguments));
  }
}
