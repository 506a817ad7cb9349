package howdah.fs;

import howdah.bridge.Bridge;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Set;

/** Writes a file for S3 or HDFS to a local disk, and has it sent on `close`. A failed request can so be repeated. */
final class Upload extends BufferedOutputStream {
  private static final int BUFFER_BYTES = 64 << 10;

  private final String spoolFile;
  private final boolean isAppend;
  private final Set<Upload> openUploads;
  /** Null once the file has been removed. */
  private volatile String location;

  /** The upload is in `openUploads` until it is closed. */
  Upload(String location, String spoolFile, boolean isAppend, Set<Upload> openUploads) throws IOException {
    super(new FileOutputStream(spoolFile), BUFFER_BYTES);
    this.location = location;
    this.spoolFile = spoolFile;
    this.isAppend = isAppend;
    this.openUploads = openUploads;
    openUploads.add(this);
  }

  void followRename(String from, String to) {
    if (isUnder(from)) location = to + location.substring(from.length());
  }

  void followRemoval(String removed) {
    if (isUnder(removed)) location = null;
  }

  @Override
  public void close() throws IOException {
    if (!openUploads.remove(this)) return;
    try {
      super.close();
      if (location != null) Bridge.call("finishFile", location, spoolFile, isAppend);
    } finally {
      Files.deleteIfExists(new File(spoolFile).toPath());
    }
  }

  private boolean isUnder(String path) {
    return (location + "/").startsWith(path + "/");
  }
}
