package howdah.task;

import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Finds threads that an attempt has left running. They would go on running its code during the next attempt. */
final class LeftoverThreads {
  /** Threads that Hadoop and the JDK start once, and that run none of a job's code. */
  private static final List<String> SHARED_THREADS =
      Arrays.asList("org.apache.hadoop.fs.FileSystem$Statistics$StatisticsDataReferenceCleaner", "Attach Listener");
  /** A thread whose work is done needs a moment to end, which costs far less than a new JVM. */
  private static final long GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
  private static final long CHECK_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  private final Set<Thread> threadsBefore = listThreads();

  /** Sets the class loader of the calling thread, and of the common pool's workers, which outlive attempts. */
  void setContextClassLoader(ClassLoader loader) {
    Thread.currentThread().setContextClassLoader(loader);
    for (Thread thread : listThreads()) {
      if (isCommonPoolWorker(thread)) thread.setContextClassLoader(loader);
    }
  }

  /** Logs the thread that it finds, because each such attempt makes the next one wait for a new JVM. */
  boolean areRunning() {
    long start = System.nanoTime();
    for (Thread thread = findLeftover(); thread != null; thread = findLeftover()) {
      if (System.nanoTime() - start > GRACE_NANOS) {
        System.err.println("This JVM is not reused, because the thread \"" + thread.getName() + "\" is still running.");
        return true;
      }
      LockSupport.parkNanos(CHECK_INTERVAL_NANOS);
    }
    return false;
  }

  private Thread findLeftover() {
    return listThreads().stream().filter(this::isLeftover).findAny().orElse(null);
  }

  private boolean isLeftover(Thread thread) {
    // Hadoop itself uses parallel streams, whose workers stay for a minute after their work is done.
    if (isCommonPoolWorker(thread)) return !ForkJoinPool.commonPool().isQuiescent();
    // The JDK's reaper threads likewise stay after their processes have exited.
    if (thread.getName().startsWith("process reaper")) return thread.getState() == Thread.State.RUNNABLE;
    return !threadsBefore.contains(thread) && !SHARED_THREADS.contains(thread.getName());
  }

  private static boolean isCommonPoolWorker(Thread thread) {
    return thread instanceof ForkJoinWorkerThread
        && ((ForkJoinWorkerThread) thread).getPool() == ForkJoinPool.commonPool();
  }

  private static Set<Thread> listThreads() {
    return Thread.getAllStackTraces().keySet();
  }
}
