package howdah.fs;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.DelegateToFileSystem;

/** Offers a StoreFileSystem through Hadoop's other file API, FileContext. */
public final class StoreFs extends DelegateToFileSystem {
  /** Hadoop creates the file system by reflection. */
  public StoreFs(URI uri, Configuration conf) throws IOException, URISyntaxException {
    super(uri, new StoreFileSystem(), conf, uri.getScheme(), false);
  }

  /** A path with no port is on this file system, which has no port either if it is a name service. */
  @Override
  public int getUriDefaultPort() {
    return getUri().getPort();
  }
}
