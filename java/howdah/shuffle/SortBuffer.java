package howdah.shuffle;

import org.apache.hadoop.util.Progressable;

/**
 * Holds a map's serialized output until it is full, and then gives each partition's records in sorted order. Each key
 * in the arena follows a header of three ints: the key's length, its partition, and one that belongs to the subclass.
 */
abstract class SortBuffer {
  static final int KEY_LENGTH = 0;
  static final int PARTITION = 4;
  static final int KEY_HEADER_BYTES = 12;
  /** The sorter needs two longs for each key. */
  static final int SORT_BYTES_PER_KEY = 16;

  final int capacityBytes;
  final ByteArena arena;
  int keyCount;

  SortBuffer(int capacityBytes) {
    this.capacityBytes = capacityBytes;
    arena = new ByteArena(capacityBytes);
  }

  /** Whether the record would keep the buffer within its capacity. An empty buffer must take any record even so. */
  abstract boolean hasRoomFor(SerializedRecord<?, ?> record);

  abstract void add(SerializedRecord<?, ?> record, int partition);

  /** Returns a sorter's entry for each key, in the order in which they were added. */
  abstract long[] listEntries();

  /** Returns the records of the keys in [from, to). */
  abstract RecordCursor openCursor(long[] entries, int from, int to);

  void clear() {
    arena.size = 0;
    keyCount = 0;
  }

  /** Sorts the records. Returns each partition's cursor, which is valid until `clear`, or null if it has no records. */
  final RecordCursor[] sort(KeyOrder order, Progressable progressable, int partitionCount) {
    long[] entries = listEntries();
    int[] keyCounts = new int[partitionCount];
    for (long entry : entries) {
      keyCounts[KeySorter.rankOf(entry)]++;
    }
    new KeySorter(order, progressable, arena, entries).sort();

    RecordCursor[] cursors = new RecordCursor[partitionCount];
    int from = 0;
    for (int partition = 0; partition < partitionCount; partition++) {
      int to = from + keyCounts[partition];
      if (to > from) cursors[partition] = openCursor(entries, from, to);
      from = to;
    }
    return cursors;
  }

  /** Appends the record's key with a header, and returns the header's offset. */
  final int appendKey(SerializedRecord<?, ?> record, int partition) {
    int key = arena.skip(KEY_HEADER_BYTES);
    arena.putInt(key + KEY_LENGTH, record.keyLength);
    arena.putInt(key + PARTITION, partition);
    arena.write(record.bytes, 0, record.keyLength);
    keyCount++;
    return key;
  }
}
