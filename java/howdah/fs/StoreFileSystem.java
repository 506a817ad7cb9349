package howdah.fs;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.InvalidPathException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/**
 * Hadoop's file system for HDFS, for S3, and for a folder that stands in for HDFS. It applies HDFS's rules to a Store,
 * so that a job sees the same files as `hadoop fs`.
 */
public final class StoreFileSystem extends FileSystem {
  private static final int NAMENODE_PORT = 8020;

  private final OpenFiles openFiles = new OpenFiles();
  private URI uri;
  private Store store;
  private Path workingFolder;
  private long blockBytes;

  /** Hadoop creates the file system by reflection. */
  public StoreFileSystem() {}

  @Override
  public void initialize(URI name, Configuration conf) throws IOException {
    super.initialize(name, conf);
    setConf(conf);
    DefaultRoot.checkIsNotBypassed(conf);
    String authority = name.getAuthority();
    uri = URI.create(name.getScheme() + "://" + (authority == null ? "/" : authority));
    String root = authority == null ? DefaultRoot.of(conf) : uri.toString();
    if (root == null || (authority == null && !getScheme().equals("hdfs"))) {
      throw new IOException(name + " names no NameNode or bucket, and fs.defaultFS names none either.");
    }
    blockBytes = getScheme().startsWith("s3")
        ? conf.getLongBytes("fs.s3a.block.size", 32L << 20)
        : conf.getLongBytes("dfs.blocksize", 128L << 20);
    store = root.startsWith("/")
        ? new FolderStore(root, blockBytes, conf, statistics)
        : new RemoteStore(root, blockBytes, conf, statistics);
    workingFolder = getHomeDirectory();
    if (getScheme().equals("hdfs")) HiveEncryptionZones.disableLookup(conf.getClassLoader());
  }

  @Override
  public URI getUri() {
    return uri;
  }

  @Override
  public String getScheme() {
    return uri.getScheme();
  }

  /** Makes hdfs://HOST and hdfs://HOST:8020 the same file system. FileContext asks before `initialize`. */
  @Override
  protected int getDefaultPort() {
    return uri != null && uri.getHost() != null && getScheme().equals("hdfs") ? NAMENODE_PORT : 0;
  }

  /** Hadoop need not collect tokens, because Howdah gives a job the credentials for its stores. */
  @Override
  public String getCanonicalServiceName() {
    return null;
  }

  @Override
  public Path getWorkingDirectory() {
    return workingFolder;
  }

  @Override
  public void setWorkingDirectory(Path folder) {
    workingFolder = makeQualified(folder);
  }

  @Override
  public long getDefaultBlockSize(Path path) {
    return blockBytes;
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    Path shipped = findShippedCopy(path);
    if (shipped != null) return getLocal(getConf()).getFileStatus(shipped);
    statistics.incrementReadOps(1);
    FileStatus status = store.stat(qualify(path));
    if (status == null) throw new FileNotFoundException("File does not exist: " + path);
    return status;
  }

  @Override
  public FileStatus[] listStatus(Path path) throws IOException {
    FileStatus status = getFileStatus(path);
    if (!status.isDirectory()) return new FileStatus[] {status};
    Path shipped = findShippedCopy(path);
    if (shipped != null) return getLocal(getConf()).listStatus(shipped);
    FileStatus[] children = store.list(status.getPath()).toArray(new FileStatus[0]);
    Arrays.sort(children);
    return children;
  }

  @Override
  public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length) throws IOException {
    BlockLocation[] blocks = file == null || file.getLen() == 0 ? null : store.locateBlocks(file);
    if (blocks == null) return super.getFileBlockLocations(file, start, length);
    return Arrays.stream(blocks)
        .filter(block -> block.getOffset() - start < length && block.getOffset() + block.getLength() > start)
        .toArray(BlockLocation[]::new);
  }

  @Override
  public FSDataInputStream open(Path file, int bufferBytes) throws IOException {
    Path shipped = findShippedCopy(file);
    if (shipped != null) return getLocal(getConf()).open(shipped, bufferBytes);
    statistics.incrementReadOps(1);
    return store.open(qualify(file), bufferBytes);
  }

  @Override
  public FSDataOutputStream create(Path file, FsPermission permission, boolean overwrite, int bufferBytes,
      short replication, long ignoredBlockBytes, Progressable progress) throws IOException {
    FileStatus existing = store.stat(qualify(file));
    if (existing != null && (existing.isDirectory() || !overwrite)) {
      throw new FileAlreadyExistsException(file + " already exists");
    }
    statistics.incrementWriteOps(1);
    return openFiles.track(store.create(qualify(file), permission, bufferBytes));
  }

  @Override
  public FSDataOutputStream createNonRecursive(Path file, FsPermission permission, EnumSet<CreateFlag> flags,
      int bufferBytes, short replication, long ignoredBlockBytes, Progressable progress) throws IOException {
    getFileStatus(qualify(file).getParent());
    return create(file, permission, flags.contains(CreateFlag.OVERWRITE), bufferBytes, replication, 0, progress);
  }

  @Override
  public FSDataOutputStream append(Path file, int bufferBytes, Progressable progress) throws IOException {
    statistics.incrementWriteOps(1);
    return openFiles.track(store.append(getFileStatus(qualify(file)), bufferBytes));
  }

  @Override
  public boolean mkdirs(Path folder, FsPermission permission) throws IOException {
    statistics.incrementWriteOps(1);
    store.makeFolders(qualify(folder), permission);
    return true;
  }

  /** As on HDFS, a rename moves into a folder that exists, and never replaces anything. */
  @Override
  public boolean rename(Path source, Path destination) throws IOException {
    Path from = qualify(source);
    Path to = qualify(destination);
    FileStatus moved = store.stat(from);
    if (moved == null || from.isRoot()) return false;
    if (from.equals(to)) return !moved.isDirectory();
    FileStatus existing = store.stat(to);
    if (existing != null && existing.isDirectory()) {
      to = Store.childOf(to, from.getName());
      if (from.equals(to)) return true;
      existing = store.stat(to);
    }
    if (existing != null || to.toString().startsWith(from + "/")) return false;
    statistics.incrementWriteOps(1);
    return store.rename(from, to);
  }

  @Override
  public boolean delete(Path target, boolean isRecursive) throws IOException {
    Path path = qualify(target);
    FileStatus status = store.stat(path);
    if (status == null || path.isRoot()) return false;
    if (status.isDirectory() && !isRecursive && !store.list(path).isEmpty()) {
      throw new PathIsNotEmptyDirectoryException(path.toString());
    }
    statistics.incrementWriteOps(1);
    store.remove(path);
    return true;
  }

  @Override
  public void setPermission(Path path, FsPermission permission) throws IOException {
    store.setPermission(qualify(path), permission);
  }

  @Override
  public void setOwner(Path path, String owner, String group) throws IOException {
    store.setOwner(qualify(path), owner, group);
  }

  @Override
  public void setTimes(Path path, long modifiedMs, long accessedMs) throws IOException {
    if (modifiedMs >= 0) store.setModifiedTime(qualify(path), modifiedMs);
  }

  /** Completes the files that the job's code has left open. */
  public void closeOpenFiles() throws IOException {
    openFiles.closeAll();
  }

  @Override
  public void close() throws IOException {
    try {
      closeOpenFiles();
    } finally {
      super.close();
    }
  }

  /** Hadoop has resolved every `..` that it can, so one that is left would lead out of the store's root. */
  private Path qualify(Path path) {
    Path qualified = makeQualified(path);
    if ((qualified.toUri().getPath() + "/").contains("/../")) throw new InvalidPathException(path.toString());
    return qualified;
  }

  /**
   * Under YARN a job's shipped files are on the default file system, so tasks open them through it. Returns the task's
   * copy if the path can only mean a shipped file, and otherwise null.
   */
  private Path findShippedCopy(Path path) throws IOException {
    File copy = path.isAbsolute() ? ShippedPaths.findCopy(path.toUri().getPath()) : null;
    if (copy == null) return null;
    boolean meansCopy = "file".equals(path.toUri().getScheme()) || store.stat(qualify(path)) == null;
    return meansCopy ? new Path("file", null, path.toUri().getPath()) : null;
  }
}
