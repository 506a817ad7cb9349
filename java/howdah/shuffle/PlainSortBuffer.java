package howdah.shuffle;

/** A sort buffer that stores each record whole: the header, the key, and then the value. */
final class PlainSortBuffer extends SortBuffer {
  private static final int VALUE_LENGTH = 8;
  private static final int PREFETCHED_RECORDS = 32;
  private static final int CACHE_LINE_BYTES = 64;

  /** Keeps the compiler from removing the reads in `prefetch`. */
  private int prefetchedSum;

  PlainSortBuffer(int capacityBytes) {
    super(capacityBytes);
  }

  @Override
  boolean hasRoomFor(SerializedRecord<?, ?> record) {
    long usedBytes = arena.size + (long) SORT_BYTES_PER_KEY * keyCount;
    return usedBytes + KEY_HEADER_BYTES + record.length() <= capacityBytes;
  }

  @Override
  void add(SerializedRecord<?, ?> record, int partition) {
    int key = appendKey(record, partition);
    arena.putInt(key + VALUE_LENGTH, record.valueLength);
    arena.write(record.bytes, record.keyLength, record.valueLength);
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
