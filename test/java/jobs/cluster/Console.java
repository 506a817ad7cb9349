import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.Cluster;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobPriority;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.util.GenericOptionsParser;

/** Makes one call of Hadoop's client for each line of stdin, and prints one line for it. One JVM thus serves a test. */
public class Console {
  public static void main(String[] arguments) throws Exception {
    Cluster cluster = new Cluster(new Configuration());
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      String[] words = line.split("\t");
      try {
        System.out.println(call(cluster, words[0], Arrays.copyOfRange(words, 1, words.length)));
      } catch (Exception error) {
        System.out.println(error.toString().replace('\n', ' '));
      }
    }
  }

  private static Object call(Cluster cluster, String command, String[] words) throws Exception {
    switch (command) {
      case "submit":
        GenericOptionsParser options = new GenericOptionsParser(words);
        String[] paths = options.getRemainingArgs();
        Job job = SignLines.define(options.getConfiguration(), paths[0], paths[1]);
        job.submit();
        return job.getJobID();
      case "jobs":
        return join(cluster.getAllJobStatuses(), status -> status.getJobID() + " " + status.getState());
      case "queues":
        return join(cluster.getQueues(), queue -> queue.getQueueName() + " " + queue.getJobStatuses().length);
      case "workers":
        return cluster.getClusterStatus().getTaskTrackerCount();
      default:
        Job found = cluster.getJob(JobID.forName(words[0]));
        return found == null ? null : callOnJob(found, command, words);
    }
  }

  private static Object callOnJob(Job job, String command, String[] words) throws Exception {
    switch (command) {
      case "status":
        return String.join(" ", job.getJobState().name(), job.getStatus().getUsername(), job.getStatus().getQueue(),
            job.getPriority().name(), job.getJobName());
      case "maps":
        return join(job.getTaskReports(TaskType.MAP), task -> task.getCurrentStatus());
      case "events":
        return join(job.getTaskCompletionEvents(0, 100),
            event -> Faults.nameOf(event.getTaskAttemptId()) + " " + event.getStatus());
      case "records":
        return job.getCounters().findCounter(TaskCounter.REDUCE_OUTPUT_RECORDS).getValue();
      case "priority":
        job.setPriority(JobPriority.valueOf(words[1]));
        return "done";
      case "killTask":
        job.killTask(TaskAttemptID.forName(words[1]));
        return "done";
      case "failTask":
        job.failTask(TaskAttemptID.forName(words[1]));
        return "done";
      case "kill":
        job.killJob();
        return job.getJobState();
      default:
        throw new IllegalArgumentException(command);
    }
  }

  private static <T> String join(T[] items, Function<T, Object> describe) {
    return Arrays.stream(items).map(item -> describe.apply(item).toString()).collect(Collectors.joining(", "));
  }
}
