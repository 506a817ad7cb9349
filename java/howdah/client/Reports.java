package howdah.client;

import howdah.bridge.Value;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.hadoop.mapred.TIPStatus;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobPriority;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.QueueInfo;
import org.apache.hadoop.mapreduce.QueueState;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskType;

/**
 * Converts Howdah's replies to Hadoop's classes. Some of their setters are protected, which is why they are subclassed.
 */
final class Reports {
  private Reports() {}

  static JobStatus toJobStatus(Value job) {
    JobStatus.State state = JobStatus.State.valueOf(job.get("state").asString());
    float setupProgress = state == JobStatus.State.PREP ? 0 : 1;
    float cleanupProgress = state == JobStatus.State.PREP || state == JobStatus.State.RUNNING ? 0 : 1;
    return new JobStatus(JobID.forName(job.get("id").asString()), setupProgress,
        (float) job.get("mapProgress").asDouble(), (float) job.get("reduceProgress").asDouble(), cleanupProgress, state,
        JobPriority.valueOf(job.get("priority").asString()), job.get("user").asString(), job.get("name").asString(),
        job.get("queue").asString(), job.get("jobFile").asString(), job.get("trackingUrl").asString()) {
      {
        setStartTime(job.get("submittedAtMs").asLong());
        setFinishTime(job.get("finishedAtMs").asLong());
        setFailureInfo(job.get("failureInfo").asString());
      }
    };
  }

  static TaskCompletionEvent toCompletionEvent(Value event) {
    TaskAttemptID attempt = TaskAttemptID.forName(event.get("attempt").asString());
    TaskCompletionEvent.Status status = TaskCompletionEvent.Status.valueOf(event.get("status").asString());
    return new TaskCompletionEvent(event.get("number").asInt(), attempt, attempt.getTaskID().getId(),
        attempt.getTaskType() == TaskType.MAP, status, event.get("trackingUrl").asString()) {
      {
        setTaskRunTime(event.get("ranMs").asInt());
      }
    };
  }

  static TaskReport toTaskReport(Value task) {
    TIPStatus status = TIPStatus.valueOf(task.get("status").asString());
    return new TaskReport(TaskID.forName(task.get("id").asString()), status == TIPStatus.COMPLETE ? 1 : 0,
        task.get("state").asString(), task.get("diagnostics").asStrings(), status, task.get("startedAtMs").asLong(),
        task.get("finishedAtMs").asLong(), new Counters()) {
      {
        if (status == TIPStatus.COMPLETE) setSuccessfulAttemptId(TaskAttemptID.forName(task.get("winner").asString()));
        String[] running = task.get("runningAttempts").asStrings();
        setRunningTaskAttemptIds(Arrays.stream(running).map(TaskAttemptID::forName).collect(Collectors.toList()));
      }
    };
  }

  static QueueInfo toQueueInfo(Value queue) {
    JobStatus[] jobs = queue.get("jobs").asList().stream().map(Reports::toJobStatus).toArray(JobStatus[]::new);
    return new QueueInfo(queue.get("name").asString(), queue.get("schedulingInfo").asString(),
        QueueState.valueOf(queue.get("state").asString()), jobs);
  }
}
