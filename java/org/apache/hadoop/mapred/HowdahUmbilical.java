package org.apache.hadoop.mapred;

import howdah.bridge.Bridge;
import java.io.IOException;
import org.apache.hadoop.ipc.ProtocolSignature;
import org.apache.hadoop.mapreduce.checkpoint.TaskCheckpointID;

/**
 * Passes on to the runner what a Hadoop task would tell its application master. This class is in the package of
 * Hadoop's interface, because that interface has parameters of package-private types.
 */
public final class HowdahUmbilical implements TaskUmbilicalProtocol {
  /** The counters of the task's latest status. Hadoop sends a last status just before `done`. */
  public volatile Counters counters = new Counters();

  public HowdahUmbilical() {}

  /** A null status is only a ping, and so must not reset the attempt's time-out. */
  @Override
  public AMFeedback statusUpdate(TaskAttemptID attempt, TaskStatus status) throws IOException {
    if (status != null) {
      counters = status.getCounters();
      Bridge.call("reportProgress", status.getProgress(), status.getStateString());
    }
    AMFeedback feedback = new AMFeedback();
    feedback.setTaskFound(true);
    return feedback;
  }

  @Override
  public boolean canCommit(TaskAttemptID attempt) throws IOException {
    return Bridge.call("canCommit").asBoolean();
  }

  @Override
  public void fatalError(TaskAttemptID attempt, String message, boolean fastFail) throws IOException {
    Bridge.call("taskFailed", message);
  }

  @Override
  public void fsError(TaskAttemptID attempt, String message) throws IOException {
    Bridge.call("taskFailed", message);
  }

  @Override
  public void shuffleError(TaskAttemptID attempt, String message) throws IOException {
    Bridge.call("taskFailed", message);
  }

  @Override
  public void reportDiagnosticInfo(TaskAttemptID attempt, String trace) {
    System.err.println(trace);
  }

  // The runner learns of these two from `canCommit`, and from the return of the task.

  @Override
  public void commitPending(TaskAttemptID attempt, TaskStatus status) {}

  @Override
  public void done(TaskAttemptID attempt) {}

  // The rest serve YARN's launcher, its shuffle and its checkpoints, none of which runs here.

  @Override
  public void reportNextRecordRange(TaskAttemptID attempt, SortedRanges.Range range) {}

  @Override
  public JvmTask getTask(JvmContext context) {
    throw new UnsupportedOperationException();
  }

  @Override
  public MapTaskCompletionEventsUpdate getMapCompletionEvents(JobID job, int from, int most, TaskAttemptID attempt) {
    throw new UnsupportedOperationException();
  }

  @Override
  public void preempted(TaskAttemptID attempt, TaskStatus status) {
    throw new UnsupportedOperationException();
  }

  @Override
  public TaskCheckpointID getCheckpointID(TaskID task) {
    return null;
  }

  @Override
  public void setCheckpointID(TaskID task, TaskCheckpointID checkpoint) {}

  @Override
  public long getProtocolVersion(String protocol, long clientVersion) {
    return versionID;
  }

  @Override
  public ProtocolSignature getProtocolSignature(String protocol, long clientVersion, int methodsHash) {
    return new ProtocolSignature(versionID, null);
  }
}
