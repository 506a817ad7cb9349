package howdah.fs;

import java.io.File;
import java.util.Collections;
import java.util.Map;

/**
 * Leads a task from the paths of its job's shipped files to its own copies. Under YARN those files are on a shared file
 * system, and jobs open them by their original paths as well as by their names in the task's working folder.
 */
public final class ShippedPaths {
  private static volatile Map<String, String> copyByPath = Collections.emptyMap();

  private ShippedPaths() {}

  /** The keys are the files' absolute paths on the submitter's machine, and their relative names. */
  public static void set(Map<String, String> copies) {
    copyByPath = copies;
  }

  /** Returns the copy of a shipped file, or of a file in a shipped folder. Returns null for any other path. */
  static File findCopy(String path) {
    if (copyByPath.isEmpty()) return null;
    for (int end = path.length(); end > 0; end = path.lastIndexOf('/', end - 1)) {
      String copy = copyByPath.get(path.substring(0, end));
      if (copy != null) return new File(copy + path.substring(end));
    }
    return null;
  }
}
