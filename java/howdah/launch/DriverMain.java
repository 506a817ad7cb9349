package howdah.launch;

import howdah.bridge.Bridge;
import howdah.bridge.Value;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;

/** Runs a driver's main class as the `java` command would, and adds a remedy to the JVM's common failures. */
public final class DriverMain {
  private DriverMain() {}

  /** The first argument names the main class, and the others are passed on to it. */
  public static void main(String[] arguments) throws Throwable {
    // Howdah's process starts while the driver loads Hadoop's classes.
    Bridge.startEarly();
    Thread.currentThread().setUncaughtExceptionHandler(DriverMain::printFailure);
    Method main = Class.forName(arguments[0]).getMethod("main", String[].class);
    main.setAccessible(true);
    try {
      main.invoke(null, (Object) Arrays.copyOfRange(arguments, 1, arguments.length));
    } catch (InvocationTargetException wrapper) {
      throw wrapper.getCause();
    }
  }

  private static void printFailure(Thread thread, Throwable error) {
    StringWriter trace = new StringWriter();
    error.printStackTrace(new PrintWriter(trace));
    System.err.print("Exception in thread \"" + thread.getName() + "\" " + trace);
    try {
      Value remedy = Bridge.call("findRemedy", trace.toString());
      if (!remedy.isNull()) System.err.println(remedy.asString());
    } catch (IOException bridgeEnded) {
      // The stack trace has been printed, and only the advice is missing.
    }
  }
}
