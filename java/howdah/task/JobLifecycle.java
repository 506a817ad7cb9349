package howdah.task;

import static howdah.bridge.Value.object;

import howdah.bridge.Bridge;
import howdah.bridge.Value;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobContext;
import org.apache.hadoop.mapred.JobContextImpl;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.TaskAttemptContextImpl;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitMetaInfo;
import org.apache.hadoop.mapreduce.split.SplitMetaInfoReader;
import org.apache.hadoop.util.ReflectionUtils;

/** Calls the job's output committer in the plan, commit and abort tasks, as YARN's application master would. */
final class JobLifecycle {
  private final JobConf job;
  private final JobID id;
  private final JobContext context;
  private final OutputCommitter committer;

  JobLifecycle(JobConf job) throws IOException, ClassNotFoundException, InterruptedException {
    this.job = job;
    id = JobID.forName(job.get(MRJobConfig.ID));
    context = new JobContextImpl(job, id, JobLifecycle::reportProgress);
    boolean writesWithNewApi = job.getNumReduceTasks() == 0 ? job.getUseNewMapper() : job.getUseNewReducer();
    if (writesWithNewApi) {
      TaskAttemptID firstMap = new TaskAttemptID(new TaskID(id, TaskType.MAP, 0), 0);
      TaskAttemptContext task = new TaskAttemptContextImpl(job, firstMap);
      committer = ReflectionUtils.newInstance(task.getOutputFormatClass(), job).getOutputCommitter(task);
    } else {
      committer = job.getOutputCommitter();
    }
  }

  /** Sets the job up, and returns each split's offset in job.split, the size of its input, and its hosts. */
  List<Object> setUp() throws IOException {
    Path jobFolder = new Path("file", null, job.get(MRJobConfig.MAPREDUCE_JOB_DIR));
    List<Object> splits = new ArrayList<>();
    FileSystem localFiles = FileSystem.getLocal(job);
    for (TaskSplitMetaInfo split : SplitMetaInfoReader.readSplitMetaInfo(id, localFiles, job, jobFolder)) {
      splits.add(object("offset", split.getStartOffset(), "bytes", split.getInputDataLength(),
          "hosts", Arrays.asList(split.getLocations())));
    }
    Bridge.call("beforeSetUp", splits.size(), isFileCommitter(committer));
    committer.setupJob(context);
    return splits;
  }

  /** `isRepeated` means that an earlier attempt may have begun the commit. */
  void commit(boolean isRepeated) throws IOException {
    boolean isRepeatable = isFileCommitter(committer) || committer.isCommitJobRepeatable(context);
    Value plan = Bridge.call("beforeCommit", isRepeated && !isRepeatable, isFileCommitter(committer));
    if (plan.isNull()) return;
    discardTaskCommits(plan.get("staleCommits").asStrings());
    List<Value> winners = plan.get("winners").asList();
    for (Value winner : winners) {
      AttemptFolder folder = new AttemptFolder(job, TaskAttemptID.forName(winner.get("attempt").asString()));
      for (Value file : winner.get("files").asList()) {
        folder.publish(file.get("name").asString(), file.get("size").asLong(), isRepeated);
        reportProgress();
      }
    }
    if (isRepeated && !winners.isEmpty()) {
      // The committer lists this folder, which the earlier attempt may have removed.
      Path folder = FileOutputCommitter.getJobAttemptPath(context, FileOutputFormat.getOutputPath(job));
      folder.getFileSystem(job).mkdirs(folder);
    }
    committer.commitJob(context);
  }

  /** Cleans up after attempts that have ended. As under YARN, a failure of that is only logged. */
  void abortAttempts(String[] attempts) {
    for (String attempt : attempts) {
      try {
        committer.abortTask(new TaskAttemptContextImpl(job, TaskAttemptID.forName(attempt)));
      } catch (IOException | RuntimeException failure) {
        System.err.println("The committer could not abort " + attempt + ": " + failure);
      }
    }
  }

  /** Removes what these attempts committed, if the committer is a file committer or delegates to one. */
  private void discardTaskCommits(String[] attempts) throws IOException {
    abortAttempts(attempts);
    Path output = FileOutputFormat.getOutputPath(job);
    if (output == null) return;
    for (String attempt : attempts) {
      TaskAttemptContext task = new TaskAttemptContextImpl(job, TaskAttemptID.forName(attempt));
      output.getFileSystem(job).delete(FileOutputCommitter.getCommittedTaskPath(task, output), true);
    }
  }

  void abort() throws IOException {
    Value state = Bridge.call("beforeAbort", isFileCommitter(committer));
    if (!state.isNull()) committer.abortJob(context, JobStatus.State.valueOf(state.asString()));
  }

  /** Hadoop's own committers keep uncommitted files under _temporary in the output folder, as Howdah's claims do. */
  static boolean isFileCommitter(OutputCommitter committer) {
    return committer instanceof FileOutputCommitter
        || committer instanceof org.apache.hadoop.mapred.FileOutputCommitter;
  }

  /** A lifecycle task that reports nothing for too long is taken to hang. */
  private static void reportProgress() {
    try {
      Bridge.call("reportProgress");
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
