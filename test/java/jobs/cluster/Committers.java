import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;

/** Text output whose committer the property `committer` chooses: Hadoop's own, `job` or `task`. */
public class Committers extends TextOutputFormat<Text, Text> {
  /** Has faults in the job's commit and abort, and leaves the tasks' commits to Hadoop. */
  static class OwnJobCommit extends FileOutputCommitter {
    OwnJobCommit(Path output, TaskAttemptContext context) throws IOException {
      super(output, context);
    }

    @Override
    public void commitJob(JobContext context) throws IOException {
      Faults.reach(context.getConfiguration(), "job.commit");
      super.commitJob(context);
    }

    @Override
    @SuppressWarnings("deprecation")
    public void cleanupJob(JobContext context) throws IOException {
      super.cleanupJob(context);
      Faults.reach(context.getConfiguration(), "job.cleaned");
    }

    @Override
    public void abortJob(JobContext context, JobStatus.State state) throws IOException {
      Faults.reach(context.getConfiguration(), "job." + state);
      super.abortJob(context, state);
    }
  }

  static class OwnTaskCommit extends OwnJobCommit {
    OwnTaskCommit(Path output, TaskAttemptContext context) throws IOException {
      super(output, context);
    }

    @Override
    public void commitTask(TaskAttemptContext context) throws IOException {
      String attempt = Faults.nameOf(context.getTaskAttemptID());
      Faults.reach(context.getConfiguration(), attempt + ".granted");
      super.commitTask(context);
      Faults.reach(context.getConfiguration(), attempt + ".committed");
    }
  }

  @Override
  public synchronized OutputCommitter getOutputCommitter(TaskAttemptContext context) throws IOException {
    switch (context.getConfiguration().get("committer", "")) {
      case "job":
        return new OwnJobCommit(getOutputPath(context), context);
      case "task":
        return new OwnTaskCommit(getOutputPath(context), context);
      default:
        return super.getOutputCommitter(context);
    }
  }
}
