package howdah.fs;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/** Hadoop's file system for `file:` paths. It writes no .crc files, and removes those that a change makes stale. */
public final class DiskFileSystem extends LocalFileSystem {
  /** Hadoop creates the file system by reflection. */
  public DiskFileSystem() {
    this(new RawDiskFileSystem(true));
  }

  DiskFileSystem(RawDiskFileSystem raw) {
    super(raw);
  }

  @Override
  public void initialize(URI uri, Configuration conf) throws IOException {
    DefaultRoot.checkIsNotBypassed(conf);
    super.initialize(uri, conf);
    setVerifyChecksum(false);
    setWriteChecksum(false);
  }

  /** Hadoop's own method takes a colon in the file's name for the end of a scheme. */
  @Override
  public Path getChecksumFile(Path file) {
    return new Path(file.getParent(), new Path(null, null, "./." + file.getName() + ".crc"));
  }
}
