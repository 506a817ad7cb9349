import java.util.*;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.*;

/** Runs the scenarios that its arguments name, in one JVM. A scenario is a class with a static method `run`. */
public class Scenarios extends Configured implements Tool {
  /** A job that reads `input` and writes out/NAME. One attempt is allowed, so that a retry cannot hide a fault. */
  static Job newJob(Configuration conf, String name, String input) throws Exception {
    Job job = Job.getInstance(conf, name);
    job.setJarByClass(Scenarios.class);
    job.setMaxMapAttempts(1);
    job.setMaxReduceAttempts(1);
    if (input != null) FileInputFormat.setInputPaths(job, input);
    FileOutputFormat.setOutputPath(job, new Path("out", name));
    return job;
  }

  static void finish(Job job) throws Exception {
    if (!job.waitForCompletion(true)) throw new IllegalStateException(job.getJobName() + " failed");
  }

  /** Hadoop gives values in no fixed order. */
  static List<String> sorted(Iterator<?> values) {
    List<String> texts = new ArrayList<>();
    values.forEachRemaining(value -> texts.add(value.toString()));
    Collections.sort(texts);
    return texts;
  }

  @Override
  public int run(String[] names) throws Exception {
    for (String name : names) {
      System.err.println("Scenario " + name);
      try {
        Class.forName(name).getDeclaredMethod("run", Configuration.class).invoke(null, new Configuration(getConf()));
      } catch (ReflectiveOperationException failure) {
        System.out.println(name + " threw " + failure.getCause());
        failure.printStackTrace();
      }
    }
    return 0;
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new Scenarios(), arguments));
  }
}
