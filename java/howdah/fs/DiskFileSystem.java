package howdah.fs;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** Hadoop's file system for `file:` paths, without its .crc files and without a `chmod` process for each new file. */
public final class DiskFileSystem extends LocalFileSystem {
  /** Hadoop creates the file system by reflection. */
  public DiskFileSystem() {
    super(new Raw());
  }

  @Override
  public void initialize(URI uri, Configuration conf) throws IOException {
    super.initialize(uri, conf);
    setVerifyChecksum(false);
    setWriteChecksum(false);
  }

  private static final class Raw extends RawLocalFileSystem {
    @Override
    public File pathToFile(Path path) {
      checkPath(path);
      File copy = ShippedPaths.findCopy(path.toUri().getPath());
      return copy != null ? copy : super.pathToFile(path);
    }

    @Override
    public Path makeQualified(Path path) {
      File copy = path.isAbsolute() ? null : ShippedPaths.findCopy(path.toUri().getPath());
      return super.makeQualified(copy != null ? new Path(copy.getPath()) : path);
    }

    @Override
    public void setPermission(Path path, FsPermission permission) throws IOException {
      Files.setAttribute(pathToFile(path).toPath(), "unix:mode", (int) permission.toShort());
    }
  }
}
