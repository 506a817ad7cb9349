package howdah.shuffle;

import java.io.IOException;

/** A sort buffer that stores each record whole: the header, the key, and then the value. */
final class PlainSortBuffer<K, V> extends SortBuffer<K, V> {
  private static final int VALUE_LENGTH = 8;
  private static final int PREFETCHED_RECORDS = 32;
  private static final int CACHE_LINE_BYTES = 64;

  /** Keeps the compiler from removing the reads in `prefetch`. */
  private int prefetchedSum;

  PlainSortBuffer(MapOutputTypes<K, V> types, int capacityBytes) throws IOException {
    super(types, capacityBytes);
  }

  @Override
  void append(K key, V value, int partition) throws IOException {
    int record = arena.size;
    int keyLength = appendKey(key, partition);
    int valueLength = appendValue(value);
    arena.putInt(record + VALUE_LENGTH, valueLength);
    keyCount++;
    payloadBytes += keyLength + valueLength;
  }

  @Override
  boolean isFull() {
    return arena.size + (long) SORT_BYTES_PER_KEY * keyCount >= capacityBytes;
  }

  @Override
  long[] listEntries() {
    long[] entries = new long[keyCount];
    int record = 0;
    for (int index = 0; index < keyCount; index++) {
      entries[index] = KeySorter.toEntry(arena.getInt(record + PARTITION), record);
      record += KEY_HEADER_BYTES + arena.getInt(record + KEY_LENGTH) + arena.getInt(record + VALUE_LENGTH);
    }
    return entries;
  }

  @Override
  RecordCursor openCursor(long[] entries, int from, int to) {
    return new RecordCursor() {
      private int nextEntry = from;

      @Override
      boolean next() {
        if (nextEntry == to) return false;
        if ((nextEntry - from) % PREFETCHED_RECORDS == 0) prefetch(entries, nextEntry, to);
        int record = KeySorter.offsetOf(entries[nextEntry]);
        nextEntry++;
        bytes = arena.bytes;
        keyStart = record + KEY_HEADER_BYTES;
        keyLength = arena.getInt(record + KEY_LENGTH);
        valueStart = keyStart + keyLength;
        valueLength = arena.getInt(record + VALUE_LENGTH);
        return true;
      }
    };
  }

  /** Sorted records are scattered over the arena. Touching several at once makes their cache misses overlap. */
  private void prefetch(long[] entries, int from, int to) {
    byte[] bytes = arena.bytes;
    int last = arena.size - 1;
    int sum = 0;
    for (int at = from; at < Math.min(from + PREFETCHED_RECORDS, to); at++) {
      int record = KeySorter.offsetOf(entries[at]);
      sum += bytes[record];
      sum += bytes[Math.min(record + CACHE_LINE_BYTES, last)];
      sum += bytes[Math.min(record + 2 * CACHE_LINE_BYTES, last)];
    }
    prefetchedSum += sum;
  }
}
