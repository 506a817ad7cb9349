package howdah.fs;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Where a StoreFileSystem keeps its files. Each path is qualified as the job sees it, and the store maps it to its own
 * root. The caller has checked what HDFS's rules require, such as that a file to be opened exists.
 */
interface Store {
  /** Returns null if nothing is at the path. */
  FileStatus stat(Path path) throws IOException;

  List<FileStatus> list(Path folder) throws IOException;

  FSDataInputStream open(Path file, int bufferBytes) throws IOException;

  /** Creates or replaces a file, with any missing folders. */
  FSDataOutputStream create(Path file, FsPermission permission, int bufferBytes) throws IOException;

  FSDataOutputStream append(FileStatus file, int bufferBytes) throws IOException;

  void makeFolders(Path folder, FsPermission permission) throws IOException;

  /** Nothing is at `to`. Returns false if its folder is missing. */
  boolean rename(Path from, Path to) throws IOException;

  /** Removes a file or a whole folder. */
  void remove(Path path) throws IOException;

  void setPermission(Path path, FsPermission permission) throws IOException;

  /** A null name is left unchanged. */
  void setOwner(Path path, String owner, String group) throws IOException;

  void setModifiedTime(Path path, long modifiedMs) throws IOException;

  /** Returns null if no host is nearer to the file than any other. */
  BlockLocation[] locateBlocks(FileStatus file) throws IOException;

  /** Joins a name to a folder. Hadoop's own constructor takes a colon in the name for the end of a scheme. */
  static Path childOf(Path folder, String name) {
    return new Path(folder, new Path(null, null, "./" + name));
  }
}
