package howdah.fs;

import howdah.bridge.Bridge;
import java.io.EOFException;
import java.io.IOException;
import org.apache.hadoop.fs.FSExceptionMessages;
import org.apache.hadoop.fs.FSInputStream;
import org.apache.hadoop.fs.FileSystem;

/** Reads a file on S3 or HDFS over the bridge. Chunks grow while reads are sequential, so a seek wastes little. */
final class Download extends FSInputStream {
  private static final int MIN_CHUNK_BYTES = 64 << 10;
  private static final int MAX_CHUNK_BYTES = 1 << 20;

  private final int handle;
  private final long size;
  private final FileSystem.Statistics statistics;
  private byte[] chunk = new byte[0];
  private long chunkStart;
  private long position;
  private boolean isClosed;

  Download(int handle, long size, FileSystem.Statistics statistics) {
    this.handle = handle;
    this.size = size;
    this.statistics = statistics;
  }

  @Override
  public synchronized int read(byte[] into, int offset, int length) throws IOException {
    if (isClosed) throw new IOException(FSExceptionMessages.STREAM_IS_CLOSED);
    if (length == 0) return 0;
    if (position >= size) return -1;
    if (position < chunkStart || position >= chunkStart + chunk.length) fetchChunk(length);
    int start = (int) (position - chunkStart);
    int count = Math.min(length, chunk.length - start);
    System.arraycopy(chunk, start, into, offset, count);
    position += count;
    statistics.incrementBytesRead(count);
    return count;
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  @Override
  public synchronized void seek(long target) throws IOException {
    if (target < 0) throw new EOFException(FSExceptionMessages.NEGATIVE_SEEK);
    if (target > size) throw new EOFException(FSExceptionMessages.CANNOT_SEEK_PAST_EOF);
    position = target;
  }

  @Override
  public synchronized long getPos() {
    return position;
  }

  @Override
  public synchronized int available() {
    return (int) Math.min(size - position, Integer.MAX_VALUE);
  }

  @Override
  public boolean seekToNewSource(long target) {
    return false;
  }

  @Override
  public synchronized void close() throws IOException {
    if (isClosed) return;
    isClosed = true;
    Bridge.call("closeFile", handle);
  }

  private void fetchChunk(int wantedBytes) throws IOException {
    boolean isSequential = position == chunkStart + chunk.length;
    int bytes = Math.max(Math.max(wantedBytes, MIN_CHUNK_BYTES), isSequential ? chunk.length * 2 : 0);
    chunk = Bridge.call("readFile", handle, position, Math.min(bytes, MAX_CHUNK_BYTES)).asBytes();
    chunkStart = position;
  }
}
