import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Prints what the default file system does, as lines of NAME=RESULT. */
public class FileRules {
  static void printAll(Configuration conf) throws IOException {
    FileSystem fs = FileSystem.get(conf);
    Path file = new Path("rules/a/file");
    print("absolute", () -> read(fs, new Path("/user/alice/side")));
    print("withScheme", () -> read(fs, new Path("hdfs:///user/alice/side")));
    write(fs, file, "one");
    print("createAgain", () -> fs.create(file, false));
    print("openMissing", () -> fs.open(new Path("rules/missing")));
    print("listMissing", () -> fs.listStatus(new Path("rules/missing")));
    print("aboveRoot", () -> fs.exists(new Path("/../etc")));
    print("deleteFull", () -> fs.delete(new Path("rules"), false));
    print("deleteRoot", () -> fs.delete(new Path("/"), true));
    write(fs, new Path("rules/other"), "two");
    print("renameOntoFile", () -> fs.rename(file, new Path("rules/other")));
    print("renameIntoItself", () -> fs.rename(new Path("rules"), new Path("rules/a/inner")));
    fs.mkdirs(new Path("rules/b"));
    print("renameIntoFolder", () -> fs.rename(file, new Path("rules/b")));
    print("emptiedFolder", () -> fs.getFileStatus(new Path("rules/a")).isDirectory());
    print("renameFolder", () -> fs.rename(new Path("rules/b"), new Path("rules/c")));
    try (FSDataOutputStream out = fs.append(new Path("rules/c/file"))) {
      out.writeBytes("+");
    }
    print("appended", () -> read(fs, new Path("rules/c/file")));
    print("glob", () -> namesOf(fs.globStatus(new Path("rules/*"))));
    print("seeks", () -> readsBackAtRandom(fs, new Path("rules/large")));
    print("fileContext", () -> useFileContext(conf, fs));
    print("delete", () -> fs.delete(new Path("rules"), true) && !fs.exists(new Path("rules")));
  }

  static String read(FileSystem fs, Path file) throws IOException {
    try (FSDataInputStream in = fs.open(file)) {
      byte[] bytes = new byte[(int) fs.getFileStatus(file).getLen()];
      in.readFully(bytes);
      return new String(bytes, StandardCharsets.UTF_8);
    }
  }

  static void write(FileSystem fs, Path file, String text) throws IOException {
    try (FSDataOutputStream out = fs.create(file)) {
      out.write(text.getBytes(StandardCharsets.UTF_8));
    }
  }

  static String resultOf(Callable<Object> action) {
    try {
      return String.valueOf(action.call());
    } catch (Exception error) {
      return error.getClass().getSimpleName();
    }
  }

  private static void print(String name, Callable<Object> action) {
    System.out.println(name + "=" + resultOf(action));
  }

  private static String namesOf(FileStatus[] entries) {
    return Arrays.stream(entries).map(entry -> entry.getPath().getName()).collect(Collectors.joining(","));
  }

  private static boolean readsBackAtRandom(FileSystem fs, Path file) throws IOException {
    Random random = new Random(1);
    byte[] written = new byte[5 << 20];
    random.nextBytes(written);
    try (FSDataOutputStream out = fs.create(file)) {
      out.write(written);
    }
    try (FSDataInputStream in = fs.open(file)) {
      for (int round = 0; round < 12; round++) {
        int start = random.nextInt(written.length);
        byte[] part = new byte[random.nextInt(Math.min(written.length - start, 2 << 20))];
        if (round % 2 == 0) {
          in.readFully(start, part);
        } else {
          in.seek(start);
          in.readFully(part);
        }
        if (!Arrays.equals(part, Arrays.copyOfRange(written, start, start + part.length))) return false;
      }
      in.seek(written.length - 1);
      return in.read() == (written[written.length - 1] & 0xff) && in.read() == -1;
    }
  }

  private static String useFileContext(Configuration conf, FileSystem fs) throws IOException {
    FileContext context = FileContext.getFileContext(conf);
    try (FSDataOutputStream out = context.create(new Path("rules/new"), EnumSet.of(CreateFlag.CREATE))) {
      out.writeBytes("three");
    }
    context.rename(new Path("rules/new"), new Path("rules/renamed"));
    return read(fs, new Path("rules/renamed"));
  }
}
