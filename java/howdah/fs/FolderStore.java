package howdah.fs;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

/** A folder of this machine that stands in for HDFS. The JVM reads and writes its files directly. */
final class FolderStore implements Store {
  private final String root;
  private final long blockBytes;
  private final RawDiskFileSystem raw = new RawDiskFileSystem(false);
  /** The same files as `raw`, with .crc files hidden as `hadoop fs` hides them. */
  private final DiskFileSystem disk = new DiskFileSystem(raw);

  FolderStore(String root, long blockBytes, Configuration conf, FileSystem.Statistics statistics) throws IOException {
    this.root = root;
    this.blockBytes = blockBytes;
    disk.initialize(URI.create("file:///"), conf);
    disk.setConf(conf);
    raw.setStatistics(statistics);
  }

  @Override
  public FileStatus stat(Path path) throws IOException {
    try {
      return toVisibleStatus(raw.getFileStatus(toLocal(path)), path);
    } catch (FileNotFoundException missing) {
      checkRootExists();
      return null;
    }
  }

  @Override
  public List<FileStatus> list(Path folder) throws IOException {
    List<FileStatus> children = new ArrayList<>();
    for (FileStatus child : disk.listStatus(toLocal(folder))) {
      children.add(toVisibleStatus(child, Store.childOf(folder, child.getPath().getName())));
    }
    return children;
  }

  @Override
  public FSDataInputStream open(Path file, int bufferBytes) throws IOException {
    return raw.open(toLocal(file), bufferBytes);
  }

  @Override
  public FSDataOutputStream create(Path file, FsPermission permission, int bufferBytes) throws IOException {
    return disk.create(toLocal(file), permission, true, bufferBytes, (short) 1, blockBytes, null);
  }

  @Override
  public FSDataOutputStream append(FileStatus file, int bufferBytes) throws IOException {
    Path local = toLocal(file.getPath());
    raw.delete(disk.getChecksumFile(local), false);
    return raw.append(local, bufferBytes);
  }

  @Override
  public void makeFolders(Path folder, FsPermission permission) throws IOException {
    checkRootExists();
    if (!raw.mkdirs(toLocal(folder), permission)) throw new IOException("Cannot make the folder " + toLocal(folder));
  }

  @Override
  public boolean rename(Path from, Path to) throws IOException {
    return raw.pathToFile(toLocal(to.getParent())).isDirectory() && disk.rename(toLocal(from), toLocal(to));
  }

  @Override
  public void remove(Path path) throws IOException {
    Path local = toLocal(path);
    if (!disk.delete(local, true) && raw.exists(local)) throw new IOException("Cannot remove " + local);
  }

  @Override
  public void setPermission(Path path, FsPermission permission) throws IOException {
    raw.setPermission(toLocal(path), permission);
  }

  @Override
  public void setOwner(Path path, String owner, String group) throws IOException {
    raw.setOwner(toLocal(path), owner, group);
  }

  @Override
  public void setModifiedTime(Path path, long modifiedMs) throws IOException {
    raw.setTimes(toLocal(path), modifiedMs, -1);
  }

  @Override
  public BlockLocation[] locateBlocks(FileStatus file) {
    return null;
  }

  /** A missing root may be a disk that is not mounted, so it is never made. */
  private void checkRootExists() throws IOException {
    if (raw.exists(new Path(root))) return;
    throw new IOException("The folder of fs.defaultFS, " + root + ", is missing. Is its disk mounted on this machine?");
  }

  private Path toLocal(Path path) {
    return new Path("file", null, root + path.toUri().getPath());
  }

  private FileStatus toVisibleStatus(FileStatus local, Path path) {
    boolean isFolder = local.isDirectory();
    return new FileStatus(isFolder ? 0 : local.getLen(), isFolder, 1, blockBytes, local.getModificationTime(),
        local.getAccessTime(), local.getPermission(), local.getOwner(), local.getGroup(), path);
  }
}
