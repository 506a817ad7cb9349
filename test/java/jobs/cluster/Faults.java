import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;

/** Lets a test steer a job through files in the folder that the property `faults` names. */
final class Faults {
  private Faults() {}

  /**
   * Writes the JVM's pid to POINT.reached. Then waits while the file POINT.wait exists, and dies if POINT.die exists,
   * which it removes.
   */
  static void reach(Configuration job, String point) throws IOException {
    if (job.get("faults") == null) return;
    Path folder = Paths.get(job.get("faults"));
    String pid = ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
    Files.write(folder.resolve(point + ".reached"), pid.getBytes(StandardCharsets.UTF_8));
    try {
      while (Files.exists(folder.resolve(point + ".wait"))) Thread.sleep(20);
    } catch (InterruptedException error) {
      throw new InterruptedIOException();
    }
    if (Files.deleteIfExists(folder.resolve(point + ".die"))) Runtime.getRuntime().halt(9);
  }

  /** Shortens attempt_1_0001_r_000002_0 to r_000002_0. */
  static String nameOf(Object attempt) {
    return attempt.toString().split("_", 4)[3];
  }
}
