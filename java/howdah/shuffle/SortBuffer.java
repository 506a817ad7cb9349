package howdah.shuffle;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.io.serializer.Serializer;

/** Holds a map's serialized output until it is full, and then gives each partition's records in sorted order. */
final class SortBuffer<K, V> {
  private static final int BYTES_PER_RECORD = 20;
  private static final int INITIAL_RECORDS = 1024;

  /** The serialized size of all the records that were ever added. */
  long payloadBytes;
  private final int capacityBytes;
  private final int partitionCount;
  private final KeyOrder order;
  private final ByteArena arena;
  private final Serializer<K> keySerializer;
  private final Serializer<V> valueSerializer;
  private final KeyTable keys;

  private int recordCount;
  private int[] keyOfRecord = new int[INITIAL_RECORDS];
  /** The start of each record's value in the high half, and its length in the low half. */
  private long[] values = new long[INITIAL_RECORDS];

  /** A job with a combiner usually repeats its keys often, so `groupsKeys` stores and sorts each key only once. */
  SortBuffer(MapOutputTypes<K, V> types, KeyOrder order, int partitionCount, int capacityBytes, boolean groupsKeys)
      throws IOException {
    this.capacityBytes = capacityBytes;
    this.partitionCount = partitionCount;
    this.order = order;
    arena = new ByteArena(capacityBytes);
    keySerializer = types.openKeySerializer(arena.stream);
    valueSerializer = types.openValueSerializer(arena.stream);
    keys = new KeyTable(groupsKeys);
  }

  void add(K key, V value, int partition) throws IOException {
    int keyStart = arena.size;
    keySerializer.serialize(key);
    int keyLength = arena.size - keyStart;
    int keysBefore = keys.count;
    int keyIndex = keys.add(arena.bytes, keyStart, keyLength, partition);
    if (keys.count == keysBefore) arena.size = keyStart;

    int valueStart = arena.size;
    valueSerializer.serialize(value);
    int valueLength = arena.size - valueStart;
    if (recordCount == values.length) {
      keyOfRecord = Arrays.copyOf(keyOfRecord, recordCount + recordCount / 2);
      values = Arrays.copyOf(values, keyOfRecord.length);
    }
    keyOfRecord[recordCount] = keyIndex;
    values[recordCount] = ((long) valueStart << Integer.SIZE) | valueLength;
    recordCount++;
    payloadBytes += keyLength + valueLength;
  }

  boolean isEmpty() {
    return recordCount == 0;
  }

  boolean isFull() {
    long usedBytes = arena.size + (long) BYTES_PER_RECORD * recordCount + (long) KeyTable.BYTES_PER_KEY * keys.count;
    return usedBytes >= capacityBytes || keys.count == KeySorter.MAX_KEYS;
  }

  void clear() {
    arena.size = 0;
    recordCount = 0;
    keys.clear();
  }

  boolean[] findPartitionsWithRecords() {
    boolean[] hasRecords = new boolean[partitionCount];
    for (int key = 0; key < keys.count; key++) {
      hasRecords[keys.partitions[key]] = true;
    }
    return hasRecords;
  }

  /** Sorts the records, and returns a cursor for each partition. The cursors are valid until `clear`. */
  RecordCursor[] sort() {
    int[] partitionEnds = new int[partitionCount];
    long[] sortedKeys = groupKeysByPartition(partitionEnds);
    KeySorter sorter = new KeySorter(order, arena.bytes, keys.starts, keys.lengths, sortedKeys);
    int[] valueEnds = new int[keys.count];
    long[] valuesByKey = groupValuesByKey(valueEnds);

    RecordCursor[] cursors = new RecordCursor[partitionCount];
    int from = 0;
    for (int partition = 0; partition < partitionCount; partition++) {
      int to = partitionEnds[partition];
      sorter.sort(from, to);
      cursors[partition] = new SortedCursor(sortedKeys, from, to, valuesByKey, valueEnds);
      from = to;
    }
    return cursors;
  }

  /** A counting sort of the keys' indexes. Fills `ends` with the end of each partition. */
  private long[] groupKeysByPartition(int[] ends) {
    countToStarts(keys.partitions, keys.count, ends);
    long[] grouped = new long[keys.count];
    for (int key = 0; key < keys.count; key++) {
      grouped[ends[keys.partitions[key]]++] = key;
    }
    return grouped;
  }

  /** A counting sort of the values. Fills `ends` with the end of each key's values. */
  private long[] groupValuesByKey(int[] ends) {
    countToStarts(keyOfRecord, recordCount, ends);
    long[] grouped = new long[recordCount];
    for (int record = 0; record < recordCount; record++) {
      grouped[ends[keyOfRecord[record]]++] = values[record];
    }
    return grouped;
  }

  /** Fills `starts` with the position at which each group would start if the items were sorted by group. */
  private static void countToStarts(int[] groupOfItem, int itemCount, int[] starts) {
    for (int item = 0; item < itemCount; item++) {
      starts[groupOfItem[item]]++;
    }
    int total = 0;
    for (int group = 0; group < starts.length; group++) {
      int size = starts[group];
      starts[group] = total;
      total += size;
    }
  }

  /** Visits a range of the sorted keys, and each key's values in the order in which they were added. */
  private final class SortedCursor extends RecordCursor {
    private final long[] sortedKeys;
    private final int keysEnd;
    private final long[] valuesByKey;
    private final int[] valueEnds;
    private int nextKey;
    private int nextValue;
    private int valuesEnd;

    SortedCursor(long[] sortedKeys, int from, int to, long[] valuesByKey, int[] valueEnds) {
      this.sortedKeys = sortedKeys;
      this.nextKey = from;
      this.keysEnd = to;
      this.valuesByKey = valuesByKey;
      this.valueEnds = valueEnds;
      bytes = arena.bytes;
    }

    @Override
    boolean next() {
      repeatsKey = nextValue < valuesEnd;
      if (!repeatsKey) {
        if (nextKey == keysEnd) return false;
        int key = KeySorter.indexOf(sortedKeys[nextKey]);
        nextKey++;
        keyStart = keys.starts[key];
        keyLength = keys.lengths[key];
        nextValue = key == 0 ? 0 : valueEnds[key - 1];
        valuesEnd = valueEnds[key];
      }
      long value = valuesByKey[nextValue];
      nextValue++;
      valueStart = (int) (value >>> Integer.SIZE);
      valueLength = (int) value;
      return true;
    }
  }
}
