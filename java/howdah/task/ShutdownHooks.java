package howdah.task;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/** Runs the shutdown hooks that a job has added. Under YARN they run when the task ends, because its JVM then exits. */
final class ShutdownHooks {
  /** The hooks of Hadoop, the JDK and the adapter are subclasses of Thread, and serve every attempt. */
  private static final Pattern SHARED_HOOK_CLASSES =
      Pattern.compile("(org\\.apache\\.hadoop\\.util|java\\.util|jdk|sun|howdah)\\..*");
  private static final long TIME_LIMIT_NANOS = TimeUnit.SECONDS.toNanos(60);

  private ShutdownHooks() {}

  /** Returns whether there were any. A hook may shut down what later attempts would need. */
  static boolean runThoseOfJob() throws ReflectiveOperationException, InterruptedException {
    List<Thread> hooks = listHooks();
    hooks.removeIf(hook -> SHARED_HOOK_CLASSES.matcher(hook.getClass().getName()).matches());
    for (Thread hook : hooks) {
      Runtime.getRuntime().removeShutdownHook(hook);
      hook.start();
    }
    long deadline = System.nanoTime() + TIME_LIMIT_NANOS;
    for (Thread hook : hooks) {
      TimeUnit.NANOSECONDS.timedJoin(hook, deadline - System.nanoTime());
    }
    return !hooks.isEmpty();
  }

  /** The JDK has no public list of hooks. The runner opens the package java.lang. */
  private static List<Thread> listHooks() throws ReflectiveOperationException {
    Class<?> registry = Class.forName("java.lang.ApplicationShutdownHooks");
    Field field = registry.getDeclaredField("hooks");
    field.setAccessible(true);
    List<Thread> hooks = new ArrayList<>();
    synchronized (registry) {
      for (Object hook : ((Map<?, ?>) field.get(null)).keySet()) {
        hooks.add((Thread) hook);
      }
    }
    return hooks;
  }
}
