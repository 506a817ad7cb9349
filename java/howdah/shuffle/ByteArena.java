package howdah.shuffle;

import java.io.DataOutputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** A growing array into which keys and values are serialized. Unlike the JDK's streams, it takes no lock. */
final class ByteArena extends OutputStream {
  private static final int INITIAL_BYTES = 64 * 1024;

  byte[] bytes = new byte[INITIAL_BYTES];
  int size;
  /** The stream to give to serializers. Hadoop's would wrap any other kind in a DataOutputStream, which locks. */
  final DataOutputStream stream = new DataOutputStream(this) {
    @Override
    public void write(int value) {
      ByteArena.this.write(value);
    }

    @Override
    public void write(byte[] source, int start, int length) {
      ByteArena.this.write(source, start, length);
    }
  };
  private final int fullBytes;
  private ByteBuffer view = viewOf(bytes);

  /** `fullBytes` is the most that the arena is expected to hold. Only a very large record makes it grow further. */
  ByteArena(int fullBytes) {
    this.fullBytes = fullBytes;
  }

  @Override
  public void write(int value) {
    if (size == bytes.length) grow(1);
    bytes[size] = (byte) value;
    size++;
  }

  @Override
  public void write(byte[] source, int start, int length) {
    if (length > bytes.length - size) grow(length);
    System.arraycopy(source, start, bytes, size, length);
    size += length;
  }

  /** Leaves room for a header, and returns its offset. */
  int skip(int length) {
    if (length > bytes.length - size) grow(length);
    size += length;
    return size - length;
  }

  int getInt(int offset) {
    return view.getInt(offset);
  }

  void putInt(int offset, int value) {
    view.putInt(offset, value);
  }

  boolean matches(int start, byte[] other, int otherStart, int length) {
    for (int at = 0; at < length; at++) {
      if (bytes[start + at] != other[otherStart + at]) return false;
    }
    return true;
  }

  private static ByteBuffer viewOf(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
  }

  /** The last step goes straight to the full size, so that two large arrays are never on the heap together. */
  private void grow(int addedBytes) {
    int needed = Math.addExact(size, addedBytes);
    long planned = 4L * needed;
    if (needed > fullBytes) {
      planned = needed + needed / 4L;
    } else if (planned > fullBytes / 8) {
      planned = fullBytes;
    }
    bytes = Arrays.copyOf(bytes, (int) Math.min(planned, Integer.MAX_VALUE - 8));
    view = viewOf(bytes);
  }
}
