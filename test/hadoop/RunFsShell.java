import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.util.functional.RemoteIterators;

/** Runs each line of a file as one command of Hadoop's file shell. A NUL ends what each printed. */
public class RunFsShell {
  public static void main(String[] args) throws Exception {
    for (String line : Files.readAllLines(java.nio.file.Path.of(args[0]))) {
      Configuration conf = new Configuration();
      conf.setClassLoader(RunFsShell.class.getClassLoader());
      conf.setClass("fs.file.impl", LikeHdfs.class, FileSystem.class);
      int code = ToolRunner.run(conf, new FsShell(), line.split("\t"));
      System.out.print("exit " + (code & 255) + "\0");
      System.err.print("\0");
    }
  }

  /** Like HDFS, it lists in order of name, and can append. */
  public static class LikeHdfs extends LocalFileSystem {
    @Override
    public FileStatus[] listStatus(Path folder) throws IOException {
      return Arrays.stream(super.listStatus(folder)).sorted().toArray(FileStatus[]::new);
    }

    @Override
    public RemoteIterator<FileStatus> listStatusIterator(Path folder) throws IOException {
      return RemoteIterators.remoteIteratorFromArray(listStatus(folder));
    }

    @Override
    public FSDataOutputStream append(Path file, int bufferSize, Progressable progress) throws IOException {
      return getRawFileSystem().append(file, bufferSize, progress);
    }
  }
}
