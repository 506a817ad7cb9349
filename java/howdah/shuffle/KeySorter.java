package howdah.shuffle;

import java.util.Arrays;

/**
 * A stable sort of the keys in a buffer. Each key is represented by one long, with 5 bytes of its sort key in the high
 * bits and its index in the low bits, so that the JDK's sort of primitives does most of the work. Keys that tie are
 * sorted again by their next 5 bytes, as in an MSD radix sort, and in the end by a merge sort with the comparator.
 */
final class KeySorter {
  private static final int INDEX_BITS = 24;
  private static final long INDEX_MASK = (1L << INDEX_BITS) - 1;
  static final int MAX_KEYS = 1 << INDEX_BITS;
  private static final int PREFIX_BYTES = 5;
  /** Bounds the recursion, for keys with a long common prefix. */
  private static final int MAX_DEPTH_BYTES = 200;
  private static final int MAX_INSERTION_SORT_KEYS = 6;

  private final KeyOrder order;
  private final byte[] bytes;
  private final int[] keyStarts;
  private final int[] keyLengths;
  private final long[] entries;
  private long[] mergeBuffer = new long[0];

  /** `entries` holds indexes into `keyStarts` and `keyLengths`. After a sort, read them with `indexOf`. */
  KeySorter(KeyOrder order, byte[] bytes, int[] keyStarts, int[] keyLengths, long[] entries) {
    this.order = order;
    this.bytes = bytes;
    this.keyStarts = keyStarts;
    this.keyLengths = keyLengths;
    this.entries = entries;
  }

  static int indexOf(long entry) {
    return (int) (entry & INDEX_MASK);
  }

  /** Sorts the entries in [from, to), which must be in order of index. */
  void sort(int from, int to) {
    if (order.hasSortKeys()) {
      sortByPrefix(from, to, 0);
    } else {
      mergeSort(from, to);
    }
  }

  private void sortByPrefix(int from, int to, int depth) {
    int longestKey = 0;
    for (int at = from; at < to; at++) {
      int index = indexOf(entries[at]);
      long prefix = order.prefix(bytes, keyStarts[index], keyLengths[index], depth);
      entries[at] = (prefix & ~INDEX_MASK) | index;
      longestKey = Math.max(longestKey, keyLengths[index]);
    }
    if (longestKey <= depth) {
      mergeSort(from, to);
      return;
    }
    Arrays.sort(entries, from, to);

    int tieStart = from;
    for (int at = from + 1; at <= to; at++) {
      if (at < to && (entries[at] ^ entries[tieStart]) >>> INDEX_BITS == 0) continue;
      if (at - tieStart > MAX_INSERTION_SORT_KEYS && depth < MAX_DEPTH_BYTES) {
        sortByPrefix(tieStart, at, depth + PREFIX_BYTES);
      } else {
        mergeSort(tieStart, at);
      }
      tieStart = at;
    }
  }

  private void mergeSort(int from, int to) {
    if (to - from <= MAX_INSERTION_SORT_KEYS) {
      insertionSort(from, to);
      return;
    }
    int middle = (from + to) >>> 1;
    mergeSort(from, middle);
    mergeSort(middle, to);
    if (isAfter(entries[middle - 1], entries[middle])) {
      merge(from, middle, to);
    }
  }

  private void merge(int from, int middle, int to) {
    int leftCount = middle - from;
    if (mergeBuffer.length < leftCount) {
      mergeBuffer = new long[leftCount];
    }
    System.arraycopy(entries, from, mergeBuffer, 0, leftCount);
    int left = 0;
    int right = middle;
    for (int at = from; left < leftCount; at++) {
      if (right < to && isAfter(mergeBuffer[left], entries[right])) {
        entries[at] = entries[right];
        right++;
      } else {
        entries[at] = mergeBuffer[left];
        left++;
      }
    }
  }

  private void insertionSort(int from, int to) {
    for (int next = from + 1; next < to; next++) {
      long entry = entries[next];
      int at = next;
      for (; at > from && isAfter(entries[at - 1], entry); at--) {
        entries[at] = entries[at - 1];
      }
      entries[at] = entry;
    }
  }

  private boolean isAfter(long leftEntry, long rightEntry) {
    int left = indexOf(leftEntry);
    int right = indexOf(rightEntry);
    return order.compare(bytes, keyStarts[left], keyLengths[left], bytes, keyStarts[right], keyLengths[right]) > 0;
  }
}
