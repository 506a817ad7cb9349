import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.*;

/** Jobs with no maps. The reduces of one must still run, and the other has no task at all. */
public class NoInput {
  public static class SayDone extends Reducer<Object, Object, String, Integer> {
    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      context.write("done", context.getTaskAttemptID().getTaskID().getId());
    }
  }

  static void run(Configuration conf) throws Exception {
    for (int reduces : new int[] {2, 0}) {
      Job job = Scenarios.newJob(conf, "NoInput/" + reduces, "nothing");
      job.setReducerClass(SayDone.class);
      job.setNumReduceTasks(reduces);
      System.out.println("NoInput: " + job.waitForCompletion(false));
    }
  }
}
