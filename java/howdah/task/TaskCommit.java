package howdah.task;

import howdah.bridge.Bridge;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TaskAttemptContext;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;

/**
 * Decides how an attempt commits. Hadoop's file committers replace whatever the task has committed before, so an
 * attempt on a lost worker could replace the winner's files. With those committers, an attempt therefore only lists its
 * files, and the job's commit moves the winners'. Any other committer runs in the attempt, once the tracker has granted
 * that.
 */
final class TaskCommit {
  /** A subclass that has one of these methods has a task commit of its own. */
  private static final List<String> TASK_COMMIT_METHODS =
      Arrays.asList("needsTaskCommit", "commitTask", "getCommittedTaskPath", "getJobAttemptPath");

  /** Null if the job has no output folder. */
  private final AttemptFolder folder;

  /** Call this before the job's code runs, because that may change the configuration. */
  TaskCommit(JobConf job, TaskAttemptID attempt) {
    folder = FileOutputFormat.getOutputPath(job) == null ? null : new AttemptFolder(job, attempt);
  }

  /** Returns the committer with which the attempt is to end. */
  OutputCommitter prepare(OutputCommitter committer, TaskAttemptContext context) throws IOException {
    if (folder == null || !JobLifecycle.isFileCommitter(committer) || hasOwnTaskCommit(committer)) return committer;
    Path workPath = workPathOf(committer, context);
    if (workPath == null || !folder.isAt(workPath)) return committer;
    Bridge.call("setOutputFiles", folder.listFiles());
    return new NullOutputFormat<Object, Object>().getOutputCommitter(context);
  }

  private static Path workPathOf(OutputCommitter committer, TaskAttemptContext context) throws IOException {
    if (!(committer instanceof FileOutputCommitter)) {
      return ((org.apache.hadoop.mapred.FileOutputCommitter) committer).getTaskAttemptPath(context);
    }
    FileOutputCommitter fileCommitter = (FileOutputCommitter) committer;
    return fileCommitter.hasOutputPath() ? fileCommitter.getTaskAttemptPath(context) : null;
  }

  private static boolean hasOwnTaskCommit(OutputCommitter committer) {
    Class<?> type = committer.getClass();
    while (type != FileOutputCommitter.class && type != org.apache.hadoop.mapred.FileOutputCommitter.class) {
      for (Method method : type.getDeclaredMethods()) {
        if (TASK_COMMIT_METHODS.contains(method.getName())) return true;
      }
      type = type.getSuperclass();
    }
    return false;
  }
}
