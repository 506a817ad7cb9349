package howdah.shuffle;

import static howdah.shuffle.SortBuffer.KEY_HEADER_BYTES;
import static howdah.shuffle.SortBuffer.KEY_LENGTH;

import java.util.Arrays;
import org.apache.hadoop.util.Progressable;

/**
 * A stable sort of the keys in a sort buffer. Each key has an entry: a long with a rank in its high half, and the key's
 * offset in its low half. A radix sort orders the entries by rank. The first rank is the partition. Entries that tie
 * are ranked again by the next 4 bytes of their sort keys, and small groups are left to a merge sort with the
 * comparator.
 */
final class KeySorter {
  private static final int RANK_BYTES = 4;
  private static final int BYTE_VALUES = 256;
  /** Bounds the recursion, for keys with a long common prefix. */
  private static final int MAX_DEPTH_BYTES = 200;
  private static final int MIN_RADIX_SORT_KEYS = 32;
  private static final int MAX_INSERTION_SORT_KEYS = 6;
  /** A job's comparator may be slow enough for a sort to outlast the task's time-out. */
  private static final int MIN_KEYS_TO_REPORT_PROGRESS = 1024;

  private final KeyOrder order;
  private final Progressable progressable;
  private final ByteArena arena;
  private final long[] entries;
  private final long[] scratch;
  private final int[] counts = new int[BYTE_VALUES];

  KeySorter(KeyOrder order, Progressable progressable, ByteArena arena, long[] entries) {
    this.order = order;
    this.progressable = progressable;
    this.arena = arena;
    this.entries = entries;
    scratch = new long[entries.length];
  }

  static long toEntry(int rank, int offset) {
    return ((long) rank << Integer.SIZE) | offset;
  }

  static int offsetOf(long entry) {
    return (int) entry;
  }

  static int rankOf(long entry) {
    return (int) (entry >>> Integer.SIZE);
  }

  /** Sorts the entries, whose ranks must be their partitions. */
  void sort() {
    sortByRank(0, entries.length, 0);
  }

  /** Entries of equal rank are known to agree on the first `depth` bytes of their sort keys. */
  private void sortByRank(int from, int to, int depth) {
    radixSort(from, to);
    int tieStart = from;
    for (int at = from + 1; at <= to; at++) {
      if (at < to && rankOf(entries[at]) == rankOf(entries[tieStart])) continue;
      if (at - tieStart > 1) sortTies(tieStart, at, depth);
      tieStart = at;
    }
  }

  private void sortTies(int from, int to, int depth) {
    boolean suitsRadixSort = order.hasSortKeys() && to - from >= MIN_RADIX_SORT_KEYS && depth < MAX_DEPTH_BYTES;
    if (suitsRadixSort && rankAt(from, to, depth)) {
      sortByRank(from, to, depth + RANK_BYTES);
    } else {
      mergeSort(from, to);
    }
  }

  /** Ranks the entries by the bytes of their sort keys at `depth`. Returns false if no key is that long. */
  private boolean rankAt(int from, int to, int depth) {
    int longestKey = 0;
    for (int at = from; at < to; at++) {
      int key = offsetOf(entries[at]);
      int length = arena.getInt(key + KEY_LENGTH);
      entries[at] = toEntry(rankOf(order.unsignedPrefix(arena.bytes, key + KEY_HEADER_BYTES, length, depth)), key);
      longestKey = Math.max(longestKey, length);
    }
    return longestKey > depth;
  }

  /** Makes a counting sort for each byte in which the ranks differ, from the least significant. */
  private void radixSort(int from, int to) {
    long differingBits = 0;
    for (int at = from; at < to; at++) {
      differingBits |= entries[at] ^ entries[from];
    }
    for (int shift = Integer.SIZE; shift < Long.SIZE; shift += Byte.SIZE) {
      if (byteAt(differingBits, shift) != 0) countingSort(from, to, shift);
    }
  }

  private void countingSort(int from, int to, int shift) {
    Arrays.fill(counts, 0);
    for (int at = from; at < to; at++) {
      counts[byteAt(entries[at], shift)]++;
    }
    int start = from;
    for (int value = 0; value < BYTE_VALUES; value++) {
      int count = counts[value];
      counts[value] = start;
      start += count;
    }
    for (int at = from; at < to; at++) {
      scratch[counts[byteAt(entries[at], shift)]++] = entries[at];
    }
    System.arraycopy(scratch, from, entries, from, to - from);
  }

  private static int byteAt(long number, int shift) {
    return (int) (number >>> shift) & 0xff;
  }

  private void mergeSort(int from, int to) {
    if (to - from <= MAX_INSERTION_SORT_KEYS) {
      insertionSort(from, to);
      return;
    }
    if (to - from >= MIN_KEYS_TO_REPORT_PROGRESS) progressable.progress();
    int middle = (from + to) >>> 1;
    mergeSort(from, middle);
    mergeSort(middle, to);
    if (isAfter(entries[middle - 1], entries[middle])) merge(from, middle, to);
  }

  private void merge(int from, int middle, int to) {
    System.arraycopy(entries, from, scratch, from, middle - from);
    int left = from;
    int right = middle;
    for (int at = from; left < middle; at++) {
      if (right < to && isAfter(scratch[left], entries[right])) {
        entries[at] = entries[right];
        right++;
      } else {
        entries[at] = scratch[left];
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
    int left = offsetOf(leftEntry);
    int right = offsetOf(rightEntry);
    return order.compare(arena.bytes, left + KEY_HEADER_BYTES, arena.getInt(left + KEY_LENGTH),
        arena.bytes, right + KEY_HEADER_BYTES, arena.getInt(right + KEY_LENGTH)) > 0;
  }
}
