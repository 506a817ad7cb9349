package howdah.shuffle;

import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.WritableUtils;

/**
 * The order of a job's serialized keys. For Hadoop's own comparators, each key also has a sort key: a string of bytes
 * whose order agrees with the comparator's. Most comparisons then need only a numeric prefix of the sort key. The
 * comparator still decides whenever two prefixes are equal.
 */
final class KeyOrder {
  private enum SortKey { NONE, TEXT, BYTES, INT, LONG, DECREASING_LONG, FLOAT, DOUBLE }

  private final RawComparator<?> comparator;
  private final SortKey sortKey;

  KeyOrder(RawComparator<?> comparator) {
    this.comparator = comparator;
    this.sortKey = sortKeyOf(comparator.getClass());
  }

  /** Only the exact classes qualify, because a subclass may compare in any way. */
  private static SortKey sortKeyOf(Class<?> comparator) {
    if (comparator == Text.Comparator.class) return SortKey.TEXT;
    if (comparator == BytesWritable.Comparator.class) return SortKey.BYTES;
    if (comparator == IntWritable.Comparator.class) return SortKey.INT;
    if (comparator == LongWritable.Comparator.class) return SortKey.LONG;
    if (comparator == LongWritable.DecreasingComparator.class) return SortKey.DECREASING_LONG;
    if (comparator == FloatWritable.Comparator.class) return SortKey.FLOAT;
    if (comparator == DoubleWritable.Comparator.class) return SortKey.DOUBLE;
    return SortKey.NONE;
  }

  boolean hasSortKeys() {
    return sortKey != SortKey.NONE;
  }

  int compare(byte[] left, int leftStart, int leftLength, byte[] right, int rightStart, int rightLength) {
    return comparator.compare(left, leftStart, leftLength, right, rightStart, rightLength);
  }

  /** Returns the first 8 bytes of the sort key, as a signed number that sorts as those bytes do. */
  long prefix(byte[] bytes, int start, int length) {
    return unsignedPrefix(bytes, start, length, 0) ^ Long.MIN_VALUE;
  }

  /** Returns 8 bytes of the sort key, from the offset `depth` and padded with zeros. Without sort keys, returns 0. */
  long unsignedPrefix(byte[] bytes, int start, int length, int depth) {
    int end = start + length;
    switch (sortKey) {
      case NONE:
        return 0;
      case TEXT:
        return readPadded(bytes, start + WritableUtils.decodeVIntSize(bytes[start]) + depth, end);
      case BYTES:
        return readPadded(bytes, start + Integer.BYTES + depth, end);
      default:
        return depth < Long.BYTES ? (signedNumber(bytes, start) ^ Long.MIN_VALUE) << (Byte.SIZE * depth) : 0;
    }
  }

  /** Maps a numeric key to a long with the same order, whose highest bits are the most significant. */
  private long signedNumber(byte[] bytes, int start) {
    switch (sortKey) {
      case INT:
        return (long) WritableComparator.readInt(bytes, start) << Integer.SIZE;
      case LONG:
        return WritableComparator.readLong(bytes, start);
      case DECREASING_LONG:
        return ~WritableComparator.readLong(bytes, start);
      case FLOAT:
        return orderedBits(WritableComparator.readFloat(bytes, start));
      default:
        return orderedBits(WritableComparator.readDouble(bytes, start));
    }
  }

  /** Adding 0 turns -0.0 into 0.0, which leaves their order to the comparator. Hadoop's releases differ on it. */
  private static long orderedBits(double number) {
    long bits = Double.doubleToLongBits(number + 0.0);
    return bits < 0 ? bits ^ Long.MAX_VALUE : bits;
  }

  private static long readPadded(byte[] bytes, int start, int end) {
    if (start + Long.BYTES <= end) {
      return WritableComparator.readLong(bytes, start);
    }
    long number = 0;
    for (int at = start; at < end; at++) {
      number |= (bytes[at] & 0xffL) << (Long.SIZE - Byte.SIZE * (at - start + 1));
    }
    return number;
  }
}
