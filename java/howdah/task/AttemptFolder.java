package howdah.task;

import static howdah.bridge.Value.object;

import howdah.bridge.Bridge;
import howdah.fs.StoreFileSystem;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TaskAttemptContextImpl;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;

/** The folder under the job's output in which Hadoop's file committers let one attempt write. */
final class AttemptFolder {
  private final JobConf job;
  private final Path output;
  private final Path path;

  /** The job must have an output folder. */
  AttemptFolder(JobConf job, TaskAttemptID attempt) {
    this.job = job;
    output = FileOutputFormat.getOutputPath(job);
    path = FileOutputCommitter.getTaskAttemptPath(new TaskAttemptContextImpl(job, attempt), output);
  }

  boolean isAt(Path other) throws IOException {
    return path.getFileSystem(job).makeQualified(path).equals(other.getFileSystem(job).makeQualified(other));
  }

  /** Lists the name and size of each file. An empty folder is listed too, and its name ends in a slash. */
  List<Object> listFiles() throws IOException {
    FileSystem files = path.getFileSystem(job);
    if (files instanceof StoreFileSystem) ((StoreFileSystem) files).closeOpenFiles();
    List<Object> found = new ArrayList<>();
    if (files.exists(path)) collectFiles(files, path, "", found);
    return found;
  }

  private static void collectFiles(FileSystem files, Path folder, String prefix, List<Object> found)
      throws IOException {
    FileStatus[] children = files.listStatus(folder);
    if (children.length == 0 && !prefix.isEmpty()) found.add(object("name", prefix, "size", 0));
    for (FileStatus child : children) {
      String name = prefix + child.getPath().getName();
      if (child.isDirectory()) {
        collectFiles(files, child.getPath(), name + "/", found);
      } else {
        found.add(object("name", name, "size", child.getLen()));
      }
    }
  }

  /**
   * Moves one listed file into the output. `mayBeMoved` means that another attempt at the job's commit has run. That
   * attempt may be running still, so the target is deleted only if the source is seen to exist after it.
   */
  void publish(String name, long size, boolean mayBeMoved) throws IOException {
    FileSystem files = path.getFileSystem(job);
    Path source = resolve(path, name);
    Path target = resolve(output, name);
    if (name.endsWith("/")) {
      files.mkdirs(target);
      return;
    }
    if (files.exists(target) && files.exists(source)) files.delete(target, true);
    if (name.contains("/")) files.mkdirs(target.getParent());
    if (tryRename(files, source, target)) return;
    if (files.exists(source)) throw new IOException("Failed to rename " + source + " to " + target);
    boolean isMoved = mayBeMoved && files.exists(target) && files.getFileStatus(target).getLen() == size;
    if (!isMoved) Bridge.call("reportLostFile", source.toString(), size);
  }

  /** File systems differ in whether a missing source is an exception. */
  private static boolean tryRename(FileSystem files, Path source, Path target) throws IOException {
    try {
      return files.rename(source, target);
    } catch (FileNotFoundException missing) {
      return false;
    }
  }

  /** The leading dot keeps a colon in the name from being read as the end of a scheme. */
  private static Path resolve(Path folder, String name) {
    return new Path(folder, new Path(null, null, "./" + name));
  }
}
