import java.io.*;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.util.*;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.NLineInputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.*;

/** Has one map for each line of `in`. A map writes what it finds in its JVM, and then does what its line says. */
public class Misbehave extends Configured implements Tool {
  private static final String THREAD_NAME = "left behind";
  private static final List<byte[]> HOARD = new ArrayList<>();
  private static int mapsInThisClass;

  public static class Act extends Mapper<Object, Text, String, String> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      String action = line.toString();
      List<String> traces = new ArrayList<>();
      if (mapsInThisClass++ > 0) traces.add("static field");
      if (System.getProperty("left.behind") != null) traces.add("system property");
      if (Locale.getDefault().getLanguage().equals("tr")) traces.add("locale");
      if (TimeZone.getDefault().getID().equals("Pacific/Chatham")) traces.add("time zone");
      if (context.getConfiguration().get("left.behind") != null) traces.add("configuration");
      if (!new File("left-behind").createNewFile()) traces.add("file");
      for (Thread thread : Thread.getAllStackTraces().keySet()) {
        if (thread.getName().equals(THREAD_NAME)) traces.add("thread");
      }
      context.write(action, traces + "\t" + ManagementFactory.getRuntimeMXBean().getName());
      System.setProperty("left.behind", "yes");
      Locale.setDefault(new Locale("tr"));
      TimeZone.setDefault(TimeZone.getTimeZone("Pacific/Chatham"));
      context.getConfiguration().set("left.behind", "yes");

      context.getCounter("Actions", action).increment(1);
      boolean isFirstAttempt = context.getTaskAttemptID().getId() == 0;
      if (isFirstAttempt || !action.endsWith("-once")) act(action.replace("-once", ""), context);
    }

    private static void act(String action, Context context) throws IOException, InterruptedException {
      switch (action) {
        case "leak-thread":
          new Thread(Act::sleepForever, THREAD_NAME).start();
          break;
        case "set-url-factory":
          URL.setURLStreamHandlerFactory(new FsUrlStreamHandlerFactory());
          break;
        case "print":
          System.out.println("a line on stdout");
          System.err.println("a line on stderr");
          org.slf4j.LoggerFactory.getLogger(Act.class).info("a line in the log");
          System.out.close();
          break;
        case "describe":
          Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook ran")));
          context.write("settings", System.getProperty("who") + " " + System.getenv("GREETING") + " "
              + Math.round(Runtime.getRuntime().maxMemory() / 1e8));
          break;
        case "throw":
          throw new IOException("thrown on purpose");
        case "exit":
          System.exit(0);
          break;
        case "exhaust-heap":
          while (true) HOARD.add(new byte[1 << 20]);
        case "hang":
          new File(context.getConfiguration().get("hang.marker")).createNewFile();
          sleepForever();
          break;
        default:
      }
    }

    private static void sleepForever() {
      try {
        Thread.sleep(Long.MAX_VALUE);
      } catch (InterruptedException interrupted) {
        throw new IllegalStateException(interrupted);
      }
    }
  }

  @Override
  public int run(String[] arguments) throws Exception {
    Job job = Job.getInstance(getConf());
    job.setJarByClass(Misbehave.class);
    if (getConf().getBoolean("forget.jar", false)) job.getConfiguration().unset(MRJobConfig.JAR);
    job.setInputFormatClass(NLineInputFormat.class);
    job.setMapperClass(Act.class);
    job.setNumReduceTasks(0);
    NLineInputFormat.addInputPath(job, new Path("in"));
    TextOutputFormat.setOutputPath(job, new Path("out"));
    job.submit();
    return getConf().getBoolean("submit.only", false) || job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new Misbehave(), arguments));
  }
}
