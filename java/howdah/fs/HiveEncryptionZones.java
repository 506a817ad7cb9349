package howdah.fs;

import java.lang.reflect.Field;

/**
 * Hive 3 casts the file system of every hdfs: path to Hadoop's own HDFS client, to ask it about encryption zones. That
 * would fail each query, and Hive has no setting for it.
 */
final class HiveEncryptionZones {
  private HiveEncryptionZones() {}

  /** Makes Hive, if `loader` has it, treat HDFS as it treats WebHDFS, whose encryption zones it does not look for. */
  static void disableLookup(ClassLoader loader) {
    try {
      Class<?> shims = Class.forName("org.apache.hadoop.hive.shims.Hadoop23Shims", false, loader);
      Field isSupported = shims.getDeclaredField("hdfsEncryptionSupport");
      isSupported.setAccessible(true);
      isSupported.set(null, Boolean.FALSE);
    } catch (ReflectiveOperationException | LinkageError notHive) {
      // The program is not Hive, or has only a part of it.
    }
  }
}
