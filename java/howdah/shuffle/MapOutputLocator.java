package howdah.shuffle;

import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.MROutputFiles;

/**
 * Hadoop measures a finished map's output file for its application master, and logs a stack trace if there is none. By
 * then the runner has taken the file and nothing reads that size, so Hadoop is shown the run folder instead.
 */
public final class MapOutputLocator extends MROutputFiles {
  /** Hadoop creates the locator by reflection. */
  public MapOutputLocator() {}

  @Override
  public Path getOutputFile() {
    return new Path("file", null, getConf().get(RunFolder.PATH_PROPERTY));
  }
}
