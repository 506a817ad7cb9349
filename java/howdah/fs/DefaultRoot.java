package howdah.fs;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;

/** The folder or the bucket prefix that `hdfs:///` stands for. src/hadoop/java/site-view.ts sets its property. */
public final class DefaultRoot {
  private static final String PROPERTY = "howdah.fs.root";

  private DefaultRoot() {}

  /** Returns null if the default file system is a whole store. */
  static String of(Configuration conf) {
    return conf.get(PROPERTY);
  }

  /** Refuses the site's own fs.defaultFS. Hadoop would ignore its path, and so read and delete the wrong files. */
  public static void checkIsNotBypassed(Configuration conf) throws IOException {
    String setting = conf.getTrimmed(FileSystem.FS_DEFAULT_NAME_KEY, "");
    if (!setting.replaceAll("^file:(//)?|/+$", "").equals(of(conf))) return;
    throw new IOException("fs.defaultFS is " + setting + ", and Hadoop's classes would ignore the path in it. "
        + "Pass -fs hdfs:///, which stands for that folder, or do not add core-site.xml to the Configuration.");
  }
}
