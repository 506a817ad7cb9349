package howdah.task;

import howdah.bridge.Value;
import java.io.IOException;
import java.lang.reflect.Field;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.WritableFactories;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Makes a reused JVM look new to each attempt, as it is under YARN. The job's classes get a class loader of their own,
 * and the JVM's global settings are restored afterwards. If the attempt leaves something that cannot be undone, the
 * JVM is not used again.
 */
final class AttemptIsolation {
  /** Bounds the classes that caches unknown to the adapter may keep from being unloaded. */
  private static final int MAX_ATTEMPTS_PER_JVM = 500;
  private static int attemptCount;
  private static HadoopClassLoader hadoopClasses;

  private final LeftoverThreads threads = new LeftoverThreads();
  private final JvmGlobals globals = new JvmGlobals();
  /** Null if the attempt has the JVM to itself, and so uses the JVM's own class loader. */
  private JobClassLoader loader;

  AttemptIsolation(Value task) throws IOException {
    attemptCount++;
    if (task.get("usesSystemClassLoader").asBoolean()) return;
    String[] classPath = task.get("classPath").asStrings();
    if (hadoopClasses == null) hadoopClasses = new HadoopClassLoader(classPath);
    loader = new JobClassLoader(classPath, hadoopClasses, task.get("isUserClassPathFirst").asBoolean());
    threads.setContextClassLoader(loader);
  }

  /** Cleans up after an attempt that succeeded. Returns whether the JVM may run another. */
  boolean end() throws IOException, ReflectiveOperationException, InterruptedException {
    Thread.interrupted();
    boolean hadShutdownHooks = ShutdownHooks.runThoseOfJob();
    FileSystem.closeAll();
    FileSystem.clearStatistics();
    threads.setContextClassLoader(AttemptIsolation.class.getClassLoader());
    if (!globals.restore() || loader == null || !loader.isReplaceable()) return false;
    if (hadShutdownHooks || attemptCount >= MAX_ATTEMPTS_PER_JVM || threads.areRunning()) return false;

    forgetJobClasses(ReflectionUtils.class, "CONSTRUCTOR_CACHE");
    forgetJobClasses(WritableComparator.class, "comparators");
    forgetJobClasses(WritableFactories.class, "CLASS_TO_FACTORY");
    loader.close();
    loader = null;
    return isHeapFree();
  }

  /** Hadoop's static maps would keep the job's classes alive, and so everything that their static fields refer to. */
  private void forgetJobClasses(Class<?> owner, String mapField) throws ReflectiveOperationException {
    Field field = owner.getDeclaredField(mapField);
    field.setAccessible(true);
    Map<?, ?> map = (Map<?, ?>) field.get(null);
    map.entrySet().removeIf(entry -> isJobClass((Class<?>) entry.getKey()) || isJobClass(entry.getValue().getClass()));
  }

  private boolean isJobClass(Class<?> type) {
    return type.getClassLoader() == loader;
  }

  /** Whether the next attempt will have nearly all of the heap. A full collection is needed only if much seems used. */
  private static boolean isHeapFree() {
    Runtime runtime = Runtime.getRuntime();
    long allowedBytes = Math.max(runtime.maxMemory() / 8, 24L << 20);
    if (runtime.totalMemory() - runtime.freeMemory() > allowedBytes) System.gc();
    return runtime.totalMemory() - runtime.freeMemory() <= allowedBytes;
  }
}
