package howdah.fs;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.attribute.FileTime;
import java.security.Principal;
import java.util.Map;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** The files of this machine. Without its native library, Hadoop's own class starts `chmod` or `ls` for each file. */
final class RawDiskFileSystem extends RawLocalFileSystem {
  private static final String STATUS_ATTRIBUTES =
      "unix:size,isDirectory,lastModifiedTime,lastAccessTime,mode,owner,group";
  private static final int SET_GROUP_ID = 02000;

  private final boolean redirectsShippedPaths;

  RawDiskFileSystem(boolean redirectsShippedPaths) {
    this.redirectsShippedPaths = redirectsShippedPaths;
  }

  /** Makes the bytes that are read and written count towards another scheme's counters. */
  void setStatistics(Statistics other) {
    statistics = other;
  }

  @Override
  public File pathToFile(Path path) {
    checkPath(path);
    File copy = findShippedCopy(path);
    return copy != null ? copy : super.pathToFile(path);
  }

  @Override
  public Path makeQualified(Path path) {
    File copy = path.isAbsolute() ? null : findShippedCopy(path);
    return super.makeQualified(copy != null ? new Path(copy.getPath()) : path);
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    File file = pathToFile(path);
    Map<String, Object> attributes;
    try {
      attributes = Files.readAttributes(file.toPath(), STATUS_ATTRIBUTES);
    } catch (IOException error) {
      if (file.exists()) throw error;
      throw new FileNotFoundException("File " + path + " does not exist");
    }
    Path qualified = new Path(file.getPath()).makeQualified(getUri(), getWorkingDirectory());
    return new FileStatus(
        (Long) attributes.get("size"),
        (Boolean) attributes.get("isDirectory"),
        1,
        getDefaultBlockSize(path),
        ((FileTime) attributes.get("lastModifiedTime")).toMillis(),
        ((FileTime) attributes.get("lastAccessTime")).toMillis(),
        new FsPermission(((Integer) attributes.get("mode")).shortValue()),
        ((Principal) attributes.get("owner")).getName(),
        ((Principal) attributes.get("group")).getName(),
        qualified);
  }

  @Override
  public FileStatus[] listStatus(Path path) throws IOException {
    return pathToFile(path).isDirectory() ? super.listStatus(path) : new FileStatus[] {getFileStatus(path)};
  }

  /** As with `chmod`, a folder keeps its set-group-ID bit, by which a shared folder passes its group on. */
  @Override
  public void setPermission(Path path, FsPermission permission) throws IOException {
    File file = pathToFile(path);
    int keptBits = file.isDirectory() ? (Integer) Files.getAttribute(file.toPath(), "unix:mode") & SET_GROUP_ID : 0;
    Files.setAttribute(file.toPath(), "unix:mode", permission.toShort() | keptBits);
  }

  @Override
  protected OutputStream createOutputStreamWithMode(Path path, boolean append, FsPermission permission)
      throws IOException {
    File file = pathToFile(path);
    DurableWrites.beforeCreate(file);
    return DurableWrites.track(file, super.createOutputStreamWithMode(path, append, permission));
  }

  @Override
  protected boolean mkOneDirWithMode(Path path, File folder, FsPermission permission) throws IOException {
    boolean isMade = super.mkOneDirWithMode(path, folder, permission);
    if (isMade) DurableWrites.noteChangedEntry(folder);
    return isMade;
  }

  @Override
  public boolean rename(Path from, Path to) throws IOException {
    DurableWrites.beforeRename(pathToFile(from), pathToFile(to));
    return super.rename(from, to);
  }

  private File findShippedCopy(Path path) {
    return redirectsShippedPaths ? ShippedPaths.findCopy(path.toUri().getPath()) : null;
  }
}
