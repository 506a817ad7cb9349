package howdah.task;

import howdah.bridge.Bridge;
import howdah.bridge.Value;
import java.io.File;
import java.io.IOException;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.HowdahUmbilical;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.ReduceTask;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitIndex;

/** Runs a map or a reduce with Hadoop's own task classes, which bring both APIs and every format and committer. */
final class HadoopTasks {
  private HadoopTasks() {}

  /** Returns the attempt's counters. */
  static Counters run(Value work, JobConf job) throws Exception {
    TaskAttemptID attempt = TaskAttemptID.forName(work.get("attempt").asString());
    String jobFile = work.get("jobFile").asString();
    String[] earlierAttempts = work.get("attemptsToAbort").asStrings();
    if (earlierAttempts.length > 0) new JobLifecycle(new JobConf(job)).abortAttempts(earlierAttempts);
    TaskCommit commit = new TaskCommit(job, attempt);
    if (work.get("kind").asString().equals("map")) {
      String splitFile = new File(work.get("splitFile").asString()).toURI().toString();
      TaskSplitIndex split = new TaskSplitIndex(splitFile, work.get("splitOffset").asLong());
      return run(new AbortableMap(jobFile, attempt, split, commit), job);
    }
    return run(new AbortableReduce(jobFile, attempt, job.getInt(MRJobConfig.NUM_MAPS, 0), commit), job);
  }

  private static <T extends Task & Abortable> Counters run(T task, JobConf job) throws Exception {
    HowdahUmbilical umbilical = new HowdahUmbilical();
    ResourceUsage usage = new ResourceUsage();
    task.localizeConfiguration(job);
    task.setConf(job);
    try {
      task.run(job, umbilical);
    } catch (Exception failure) {
      try {
        task.abort();
      } catch (IOException | RuntimeException abortFailure) {
        failure.addSuppressed(abortFailure);
      }
      throw failure;
    }
    usage.addTo(umbilical.counters);
    return umbilical.counters;
  }

  /** Hadoop keeps a task's committer in a protected field, so only a subclass can abort the task. */
  private interface Abortable {
    void abort() throws IOException;
  }

  private static void abortIfStarted(OutputCommitter committer, TaskAttemptContext context) throws IOException {
    if (committer != null) committer.abortTask(context);
  }

  private static final class AbortableMap extends MapTask implements Abortable {
    private final TaskCommit commit;

    AbortableMap(String jobFile, TaskAttemptID attempt, TaskSplitIndex split, TaskCommit commit) {
      super(jobFile, attempt, attempt.getTaskID().getId(), split, 1);
      this.commit = commit;
    }

    @Override
    public void initialize(JobConf job, JobID id, Reporter reporter, boolean usesNewApi)
        throws IOException, ClassNotFoundException, InterruptedException {
      super.initialize(job, id, reporter, usesNewApi);
      Bridge.call("beforeWrite", JobLifecycle.isFileCommitter(committer));
    }

    @Override
    public void done(TaskUmbilicalProtocol umbilical, TaskReporter reporter) throws IOException, InterruptedException {
      committer = commit.prepare(committer, taskContext);
      super.done(umbilical, reporter);
    }

    @Override
    public void abort() throws IOException {
      abortIfStarted(committer, taskContext);
    }
  }

  private static final class AbortableReduce extends ReduceTask implements Abortable {
    private final TaskCommit commit;

    AbortableReduce(String jobFile, TaskAttemptID attempt, int maps, TaskCommit commit) {
      super(jobFile, attempt, attempt.getTaskID().getId(), maps, 1);
      this.commit = commit;
    }

    @Override
    public void initialize(JobConf job, JobID id, Reporter reporter, boolean usesNewApi)
        throws IOException, ClassNotFoundException, InterruptedException {
      super.initialize(job, id, reporter, usesNewApi);
      Bridge.call("beforeWrite", JobLifecycle.isFileCommitter(committer));
    }

    @Override
    public void done(TaskUmbilicalProtocol umbilical, TaskReporter reporter) throws IOException, InterruptedException {
      committer = commit.prepare(committer, taskContext);
      super.done(umbilical, reporter);
    }

    @Override
    public void abort() throws IOException {
      abortIfStarted(committer, taskContext);
    }
  }
}
