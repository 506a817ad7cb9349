package howdah.shuffle;

import java.io.IOException;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.util.Progressable;

/**
 * Holds a map's serialized output until it is full, and then gives each partition's records in sorted order. Each key in
 * the arena follows a header of three ints: the key's length, its partition, and one that belongs to the subclass.
 */
abstract class SortBuffer<K, V> {
  static final int KEY_LENGTH = 0;
  static final int PARTITION = 4;
  static final int KEY_HEADER_BYTES = 12;
  /** The sorter needs two longs for each key. */
  static final int SORT_BYTES_PER_KEY = 16;
  /** Room for the record that fills the buffer, so that the arena need not be copied when it is at its largest. */
  private static final int SPARE_BYTES = 1 << 20;

  /** The serialized size of all the records that were ever added. */
  long payloadBytes;
  final int capacityBytes;
  final ByteArena arena;
  int keyCount;
  private final Serializer<K> keySerializer;
  private final Serializer<V> valueSerializer;

  SortBuffer(MapOutputTypes<K, V> types, int capacityBytes) throws IOException {
    this.capacityBytes = capacityBytes;
    arena = new ByteArena(capacityBytes + SPARE_BYTES);
    keySerializer = types.openKeySerializer(arena.stream);
    valueSerializer = types.openValueSerializer(arena.stream);
  }

  /** If a serializer throws, the buffer stays as it was, because a job may catch the exception and go on. */
  final void add(K key, V value, int partition) throws IOException {
    int start = arena.size;
    try {
      append(key, value, partition);
    } catch (IOException | RuntimeException | Error error) {
      arena.size = start;
      throw error;
    }
  }

  abstract void append(K key, V value, int partition) throws IOException;

  abstract boolean isFull();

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

  /** Appends the key with its header, and returns the key's length. */
  final int appendKey(K key, int partition) throws IOException {
    int start = arena.skip(KEY_HEADER_BYTES);
    keySerializer.serialize(key);
    int length = arena.size - start - KEY_HEADER_BYTES;
    arena.putInt(start + KEY_LENGTH, length);
    arena.putInt(start + PARTITION, partition);
    return length;
  }

  /** Returns the value's length. */
  final int appendValue(V value) throws IOException {
    int start = arena.size;
    valueSerializer.serialize(value);
    return arena.size - start;
  }
}
