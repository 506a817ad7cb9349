import java.io.IOException;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.jobcontrol.*;

/** A loop that ends on a counter, and then a graph of jobs in which one fails and takes its dependent with it. */
public class ManyJobs {
  public static class Halve extends Mapper<Object, Text, Integer, NullWritable> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      int half = Integer.parseInt(line.toString()) / 2;
      if (half > 1) context.getCounter("Halving", "unfinished").increment(1);
      context.write(half, NullWritable.get());
    }
  }

  private static Job halve(Configuration conf, String input, String name) throws Exception {
    Job job = Scenarios.newJob(conf, "ManyJobs/" + name, input);
    job.setMapperClass(Halve.class);
    job.setNumReduceTasks(0);
    return job;
  }

  static void run(Configuration conf) throws Exception {
    String input = "numbers";
    long unfinished = 1;
    for (int round = 0; unfinished > 0; round++) {
      Job job = halve(conf, input, "round-" + round);
      Scenarios.finish(job);
      unfinished = job.getCounters().findCounter("Halving", "unfinished").getValue();
      input = "out/ManyJobs/round-" + round;
    }

    ControlledJob first = new ControlledJob(halve(conf, "numbers", "first"), null);
    ControlledJob second = new ControlledJob(halve(conf, "out/ManyJobs/first", "second"), Arrays.asList(first));
    ControlledJob failing = new ControlledJob(halve(conf, "words", "failing"), null);
    ControlledJob skipped = new ControlledJob(halve(conf, "numbers", "skipped"), Arrays.asList(failing));
    List<ControlledJob> jobs = Arrays.asList(first, second, failing, skipped);
    JobControl control = new JobControl("graph");
    control.addJobCollection(jobs);
    new Thread(control).start();
    while (!control.allFinished()) Thread.sleep(50);
    control.stop();
    for (ControlledJob job : jobs) System.out.println(job.getJobName() + ": " + job.getJobState());
  }
}
