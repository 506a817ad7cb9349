import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Runs two jobs at once, whose one map needs every core. Each map writes when it started and when it ended. */
public class Overlap {
  public static class Linger extends Mapper<Object, Text, Long, Long> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      long startedAt = System.currentTimeMillis();
      Thread.sleep(2000);
      context.write(startedAt, System.currentTimeMillis());
    }
  }

  public static void main(String[] arguments) throws Exception {
    List<Job> jobs = new ArrayList<>();
    for (String name : arguments) {
      Job job = Job.getInstance(new Configuration());
      job.getConfiguration().setInt(MRJobConfig.MAP_CPU_VCORES, 1000);
      job.setJarByClass(Overlap.class);
      job.setMapperClass(Linger.class);
      job.setNumReduceTasks(0);
      FileInputFormat.addInputPath(job, new Path("in"));
      FileOutputFormat.setOutputPath(job, new Path(name));
      job.submit();
      jobs.add(job);
    }
    for (Job job : jobs) {
      if (!job.waitForCompletion(false)) System.exit(1);
    }
  }
}
