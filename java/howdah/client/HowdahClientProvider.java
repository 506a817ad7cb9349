package howdah.client;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;

/**
 * Makes Howdah the cluster behind Hadoop's client. Hadoop asks this provider first, as its jar is first on the class
 * path.
 */
public final class HowdahClientProvider extends ClientProtocolProvider {
  /** Hadoop finds the provider through ServiceLoader. */
  public HowdahClientProvider() {}

  /** A job that asks for the framework `local` is left to Hadoop's local runner. */
  @Override
  public ClientProtocol create(Configuration conf) throws IOException {
    String framework = conf.getTrimmed(MRConfig.FRAMEWORK_NAME, "howdah");
    return framework.equals("howdah") || framework.equals(MRConfig.YARN_FRAMEWORK_NAME) ? new HowdahClient(conf) : null;
  }

  /** The address of a ResourceManager is ignored, since the Hadoop home says where jobs run. */
  @Override
  public ClientProtocol create(InetSocketAddress address, Configuration conf) throws IOException {
    return create(conf);
  }

  /** The bridge is shared by all clients in the JVM, and ends with it. */
  @Override
  public void close(ClientProtocol client) {}
}
