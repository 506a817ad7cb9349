package howdah.fs;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.ClosedChannelException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Syncable;

/** The files that a file system is writing. Jobs rely on HDFS's client to complete those that they leave open. */
final class OpenFiles {
  private final Set<OpenFile> files = ConcurrentHashMap.newKeySet();

  FSDataOutputStream track(FSDataOutputStream stream) {
    OpenFile file = new OpenFile(stream);
    files.add(file);
    return new FSDataOutputStream(file, null, stream.getPos());
  }

  void closeAll() throws IOException {
    for (OpenFile file : files) file.close();
  }

  private final class OpenFile extends OutputStream implements Syncable {
    private final FSDataOutputStream stream;
    private volatile boolean isClosed;

    OpenFile(FSDataOutputStream stream) {
      this.stream = stream;
    }

    @Override
    public void write(int value) throws IOException {
      requireOpen().write(value);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      requireOpen().write(bytes, offset, length);
    }

    @Override
    public void flush() throws IOException {
      if (!isClosed) stream.flush();
    }

    @Override
    public void hflush() throws IOException {
      requireOpen().hflush();
    }

    @Override
    public void hsync() throws IOException {
      requireOpen().hsync();
    }

    @Override
    public void close() throws IOException {
      isClosed = true;
      if (files.remove(this)) stream.close();
    }

    /** A closed stream's buffer would accept bytes, and lose them. */
    private FSDataOutputStream requireOpen() throws IOException {
      if (isClosed) throw new ClosedChannelException();
      return stream;
    }
  }
}
