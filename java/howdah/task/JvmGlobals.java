package howdah.task;

import java.io.InputStream;
import java.io.PrintStream;
import java.net.URL;
import java.util.Locale;
import java.util.Properties;
import java.util.TimeZone;

/** The JVM's global settings, as they were before an attempt. */
final class JvmGlobals {
  static {
    System.setOut(keptOpen(System.out));
    System.setErr(keptOpen(System.err));
  }

  private final Properties systemProperties = (Properties) System.getProperties().clone();
  private final Locale locale = Locale.getDefault();
  private final TimeZone timeZone = TimeZone.getDefault();
  private final InputStream stdin = System.in;
  private final PrintStream stdout = System.out;
  private final PrintStream stderr = System.err;
  private final Thread.UncaughtExceptionHandler exceptionHandler = Thread.getDefaultUncaughtExceptionHandler();

  /** Returns false if the attempt made a change that cannot be undone. */
  boolean restore() {
    System.setProperties(systemProperties);
    Locale.setDefault(locale);
    TimeZone.setDefault(timeZone);
    System.out.flush();
    System.err.flush();
    System.setIn(stdin);
    System.setOut(stdout);
    System.setErr(stderr);
    Thread.setDefaultUncaughtExceptionHandler(exceptionHandler);
    return !hasUrlHandlerFactory();
  }

  /** A job may close a writer around one of these streams, and later attempts must still have their logs. */
  private static PrintStream keptOpen(PrintStream stream) {
    return new PrintStream(stream, true) {
      @Override
      public void close() {
        flush();
      }
    };
  }

  /** Jobs set this factory to open hdfs: URLs. A JVM allows that once, and the only way to ask is to try again. */
  private static boolean hasUrlHandlerFactory() {
    try {
      URL.setURLStreamHandlerFactory(null);
      return false;
    } catch (Error alreadySet) {
      return true;
    }
  }
}
