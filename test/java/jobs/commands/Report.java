import org.apache.hadoop.conf.Configuration;

/** Prints what a driver finds in its JVM, and exits with the code that its first argument gives. */
public class Report {
  public static void main(String[] arguments) throws Exception {
    System.out.println(String.join("|", arguments));
    System.out.println(System.getProperty("from.opts") + " " + System.getProperty("from.client.opts"));
    System.out.println(new Configuration().getResource("on-class-path.txt") != null);
    // Libraries do this, and on Java 17 it needs the package to be opened.
    String.class.getDeclaredField("hash").setAccessible(true);
    System.exit(Integer.parseInt(arguments[0]));
  }
}
