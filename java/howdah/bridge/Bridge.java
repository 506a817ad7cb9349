package howdah.bridge;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URISyntaxException;
import java.util.Arrays;

/**
 * This JVM's connection to Howdah, through which the adapter calls functions that are written in TypeScript. In a task,
 * the other end is the runner. In a driver, it is a child process. src/jvm/bridge.ts is that other end.
 */
public final class Bridge {
  private static Bridge instance;

  private final DataInputStream replies;
  private final DataOutputStream requests;

  private Bridge(InputStream replies, OutputStream requests) {
    this.replies = new DataInputStream(new BufferedInputStream(replies));
    this.requests = new DataOutputStream(requests);
  }

  /** Makes a task's JVM call its runner, instead of starting a child process. */
  public static synchronized void connect(InputStream replies, OutputStream requests) {
    instance = new Bridge(replies, requests);
  }

  /** Starts a driver's child process now, instead of at the first call. */
  public static void startEarly() throws IOException {
    getOrStart();
  }

  /** Calls a function and waits for its result. Calls from several threads run one at a time. */
  public static Value call(String method, Object... arguments) throws IOException {
    return getOrStart().exchange(method, arguments);
  }

  private static synchronized Bridge getOrStart() throws IOException {
    if (instance == null) {
      String hadoop = new File(findHadoopHome(), "bin/hadoop").getPath();
      // The child exits once its stdin has closed and its local jobs have ended.
      Process child = new ProcessBuilder(hadoop, "java-bridge").redirectError(ProcessBuilder.Redirect.INHERIT).start();
      instance = new Bridge(child.getInputStream(), child.getOutputStream());
    }
    return instance;
  }

  /** The adapter's jar is HOME/share/hadoop/howdah/howdah-adapter.jar. */
  private static File findHadoopHome() throws IOException {
    try {
      File jar = new File(Bridge.class.getProtectionDomain().getCodeSource().getLocation().toURI());
      return jar.getParentFile().getParentFile().getParentFile().getParentFile();
    } catch (URISyntaxException error) {
      throw new IOException(error);
    }
  }

  private synchronized Value exchange(String method, Object[] arguments) throws IOException {
    ByteArrayOutputStream request = new ByteArrayOutputStream();
    ValueCodec.write(new DataOutputStream(request), Arrays.asList(method, Arrays.asList(arguments)));
    requests.writeInt(request.size());
    request.writeTo(requests);
    requests.flush();

    Value reply;
    try {
      replies.readInt(); // The frame's length, which only a reader that cannot block needs.
      reply = new Value(ValueCodec.read(replies));
    } catch (EOFException error) {
      throw new IOException("Howdah's process has ended, so it cannot answer the call " + method + ".", error);
    }
    Value error = reply.get("error");
    if (!error.isNull()) {
      throw new HowdahException(error.get("code").asString(), error.get("message").asString());
    }
    return reply.get("result");
  }
}
