package howdah.task;

import static howdah.bridge.Value.object;

import howdah.bridge.Bridge;
import howdah.bridge.Value;
import howdah.counters.CounterLists;
import howdah.fs.DurableWrites;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.StringUtils;

/** The main class of a task's JVM. It runs the attempts that its runner gives it, one at a time, until it is killed. */
public final class TaskMain {
  /** A waiting job keeps the adapter that it was submitted with, so later runners must know which one is calling. */
  private static final int PROTOCOL_VERSION = 1;

  private TaskMain() {}

  /** The arguments are the named pipes for the runner's replies and for this JVM's requests. */
  public static void main(String[] pipes) throws IOException {
    Bridge.connect(new FileInputStream(pipes[0]), new FileOutputStream(pipes[1]));
    Thread.setDefaultUncaughtExceptionHandler(TaskMain::handleUncaughtException);
    while (true) {
      Value task = Bridge.call("nextTask", PROTOCOL_VERSION);
      try {
        Map<String, Object> result = runIsolated(task);
        flushLogs();
        Bridge.call("taskSucceeded", result);
      } catch (Throwable error) {
        reportFailure(error);
      }
    }
  }

  /** The runner discards the JVM after a failure, so nothing needs to be cleaned up then. */
  static void reportFailure(Throwable error) throws IOException {
    flushLogs();
    Bridge.call("taskFailed", StringUtils.stringifyException(error));
  }

  private static Map<String, Object> runIsolated(Value task) throws Exception {
    AttemptIsolation isolation = new AttemptIsolation(task);
    DurableWrites.enable(new File(task.get("runFolder").asString()).getParentFile());
    Map<String, Object> result = run(task);
    result.put("isJvmReusable", isolation.end());
    DurableWrites.flushFolders();
    return result;
  }

  private static Map<String, Object> run(Value task) throws Exception {
    JobConf job = TaskConfiguration.load(task);
    FileSystem.get(job).setWorkingDirectory(job.getWorkingDirectory());
    switch (task.get("kind").asString()) {
      case "plan":
        return object("splits", new JobLifecycle(job).setUp());
      case "commit":
        new JobLifecycle(job).commit(task.get("isRepeated").asBoolean());
        return object();
      case "abort":
        new JobLifecycle(job).abort();
        return object();
      default:
        return object("counters", CounterLists.toList(HadoopTasks.run(task, job)));
    }
  }

  /** As under YARN, an Error in any thread fails the attempt, and an Exception ends only its own thread. */
  private static void handleUncaughtException(Thread thread, Throwable error) {
    System.err.print("Exception in thread \"" + thread.getName() + "\" ");
    error.printStackTrace();
    if (!(error instanceof Error)) return;
    try {
      reportFailure(error);
    } catch (IOException | OutOfMemoryError unreported) {
      Runtime.getRuntime().halt(1);
    }
  }

  private static void flushLogs() {
    System.out.flush();
    System.err.flush();
  }
}
