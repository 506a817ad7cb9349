import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** A map-only job whose input lines are commands, such as `read PATH`. Its output has each line with its result. */
public class UseFiles extends Configured implements Tool {
  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new UseFiles(), arguments));
  }

  @Override
  public int run(String[] paths) throws Exception {
    if (getConf().getBoolean("test.rules", false)) FileRules.printAll(getConf());
    Job job = Job.getInstance(getConf());
    job.setJarByClass(UseFiles.class);
    job.setMapperClass(RunCommands.class);
    job.setNumReduceTasks(0);
    FileInputFormat.addInputPath(job, new Path(paths[0]));
    FileOutputFormat.setOutputPath(job, new Path(paths[1]));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static class RunCommands extends Mapper<LongWritable, Text, Text, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] words = (line + " ").split(" ", 2);
      context.write(line, new Text(FileRules.resultOf(() -> run(words[0], words[1].trim(), context))));
    }

    private static Object run(String command, String argument, Context context) throws Exception {
      Configuration fresh = new Configuration();
      switch (command) {
        case "read":
          return FileRules.read(new Path(argument).getFileSystem(fresh), new Path(argument));
        case "site":
          return fresh.get(argument);
        case "job":
          return context.getConfiguration().get(argument);
        case "shipped":
          return isInShippedSettings(argument, context);
        case "cache":
          URI cached = context.getCacheFiles()[Integer.parseInt(argument)];
          return FileRules.read(FileSystem.get(fresh), new Path(cached.getPath()));
        case "link":
          return new String(Files.readAllBytes(new File(argument).toPath()), StandardCharsets.UTF_8);
        case "leaveOpen":
          Path file = new Path(FileOutputFormat.getWorkOutputPath(context), argument);
          file.getFileSystem(fresh).create(file).writeBytes("unclosed");
          return "written";
        case "wait":
          new File(argument + ".started").createNewFile();
          while (!new File(argument).exists()) Thread.sleep(20);
          return "done";
        default:
          return command;
      }
    }

    private static boolean isInShippedSettings(String text, Context context) throws IOException {
      for (File file : new File(context.getConfiguration().get("mapreduce.job.dir")).listFiles()) {
        if (new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8).contains(text)) return true;
      }
      return false;
    }
  }
}
