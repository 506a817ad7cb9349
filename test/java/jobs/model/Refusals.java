import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Drivers catch these exceptions by their classes. */
public class Refusals {
  static void run(Configuration conf) throws Exception {
    Job missingInput = Scenarios.newJob(conf, "Refusals", "no-such-input");
    Job existingOutput = Scenarios.newJob(conf, "Refusals", "words");
    FileOutputFormat.setOutputPath(existingOutput, new Path("readings"));
    for (Job job : new Job[] {missingInput, existingOutput}) {
      try {
        job.submit();
      } catch (java.io.IOException refusal) {
        System.out.println("Refusals: " + refusal.getClass().getName());
      }
    }
  }
}
