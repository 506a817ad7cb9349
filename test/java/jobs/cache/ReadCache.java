import java.io.*;
import java.net.URI;
import java.util.*;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.*;

/** Its map reads shipped files in each of the ways that jobs do. An input line is a way and a name. */
public class ReadCache extends Configured implements Tool {
  public static class Read extends Mapper<Object, Text, Text, String> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      String[] words = line.toString().split(" ");
      try (InputStream in = open(words[0], words[1], context)) {
        context.write(line, in == null ? "not found" : new BufferedReader(new InputStreamReader(in)).readLine());
      }
    }

    @SuppressWarnings("deprecation")
    private static InputStream open(String way, String name, Context context) throws IOException {
      switch (way) {
        case "file":
          return new FileInputStream(name);
        case "resource":
          return Read.class.getClassLoader().getResourceAsStream(name);
        case "system-resource":
          return ClassLoader.getSystemResourceAsStream(name);
        case "copies-of-resource":
          int copies = Collections.list(Read.class.getClassLoader().getResources(name)).size();
          return new ByteArrayInputStream(Integer.toString(copies).getBytes());
        case "local-cache-file":
          return new FileInputStream(context.getLocalCacheFiles()[Integer.parseInt(name)].toUri().getPath());
        case "local-cache-archive":
          return new FileInputStream(context.getLocalCacheArchives()[1].toUri().getPath() + "/" + name);
        default:
          URI uri = context.getCacheFiles()[Integer.parseInt(name)];
          return org.apache.hadoop.fs.FileSystem.get(uri, context.getConfiguration()).open(new Path(uri.getPath()));
      }
    }
  }

  @Override
  public int run(String[] arguments) throws Exception {
    Job job = Job.getInstance(getConf());
    job.setJarByClass(ReadCache.class);
    job.setMaxMapAttempts(1);
    job.addCacheFile(new URI("added.txt#added-link"));
    job.addFileToClassPath(new Path("added.jar"));
    job.addArchiveToClassPath(new Path("added.zip"));
    job.setMapperClass(Read.class);
    job.setNumReduceTasks(0);
    FileInputFormat.addInputPath(job, new Path("in"));
    FileOutputFormat.setOutputPath(job, new Path("out"));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new ReadCache(), arguments));
  }
}
