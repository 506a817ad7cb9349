import java.lang.reflect.*;
import java.net.ServerSocket;
import java.net.InetAddress;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.examples.DBCountPageView;
import org.apache.hadoop.util.*;
import org.hsqldb.server.Server;

/** Runs many of Hadoop's examples in one JVM. Each argument is a class of the examples and its words. */
public class Examples {
  private static int run(String name, String[] words) throws Exception {
    Class<?> program = Class.forName("org.apache.hadoop.examples." + name);
    if (program == DBCountPageView.class) return countPageViews(words);
    if (Tool.class.isAssignableFrom(program)) {
      return ToolRunner.run(new Configuration(), (Tool) ReflectionUtils.newInstance(program, null), words);
    }
    try {
      program.getMethod("main", String[].class).invoke(null, (Object) words);
      return 0;
    } catch (InvocationTargetException thrown) {
      if (!(thrown.getCause() instanceof ExitUtil.ExitException)) throw thrown;
      return ((ExitUtil.ExitException) thrown.getCause()).status;
    }
  }

  /** The example's own database would listen on every interface, at a fixed port. It checks its result itself. */
  private static int countPageViews(String[] words) throws Exception {
    Server server = new Server();
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      server.setPort(free.getLocalPort());
    }
    server.setAddress("127.0.0.1");
    server.setLogWriter(null);
    server.setDatabaseName(0, "views");
    server.setDatabasePath(0, "mem:views");
    server.start();
    List<String> arguments = new ArrayList<>(Arrays.asList(words));
    arguments.add("org.hsqldb.jdbcDriver");
    arguments.add("jdbc:hsqldb:hsql://127.0.0.1:" + server.getPort() + "/views");
    try {
      return ToolRunner.run(new DBCountPageView(), arguments.toArray(new String[0]));
    } finally {
      server.stop();
    }
  }

  public static void main(String[] commands) {
    ExitUtil.disableSystemExit();
    for (String command : commands) {
      String[] words = command.split(" ");
      System.err.println("Example " + command);
      try {
        int code = run(words[0], Arrays.copyOfRange(words, 1, words.length));
        System.out.println("Exit code of " + words[0] + ": " + code);
      } catch (Exception failure) {
        System.out.println("Exit code of " + words[0] + ": " + failure);
        failure.printStackTrace();
      }
    }
    // DistBbp never shuts its thread pool down.
    System.exit(0);
  }
}
