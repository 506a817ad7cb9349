package howdah.shuffle;

import java.util.Arrays;

/**
 * The sort buffer of a job with a combiner, whose keys usually repeat. A hash table finds each key's first copy, so
 * that a key is stored and sorted once. The key is followed by the first node of a linked list of its values. A value
 * that equals the one before it in the list, as when a job counts, only raises that node's count.
 */
final class GroupingSortBuffer extends SortBuffer {
  /** The field of a key's header that holds the offset of its last node. */
  private static final int LAST_NODE = 8;
  private static final int VALUE_LENGTH = 0;
  private static final int COUNT = 4;
  private static final int NEXT_NODE = 8;
  private static final int NODE_HEADER_BYTES = 12;
  /** No node has this offset, because the arena starts with a key. */
  private static final int NO_NODE = 0;
  /** Even a record that takes no space counts as this much, which bounds the input of one run of the combiner. */
  private static final int MIN_BYTES_PER_RECORD = 4;

  private final KeyIndex index = new KeyIndex(arena);
  private int recordCount;

  GroupingSortBuffer(int capacityBytes) {
    super(capacityBytes);
  }

  @Override
  boolean hasRoomFor(SerializedRecord<?, ?> record) {
    long usedBytes = arena.size + (long) (SORT_BYTES_PER_KEY + KeyIndex.MAX_BYTES_PER_KEY) * keyCount;
    return usedBytes + KEY_HEADER_BYTES + NODE_HEADER_BYTES + record.length() <= capacityBytes
        && recordCount < capacityBytes / MIN_BYTES_PER_RECORD;
  }

  @Override
  void add(SerializedRecord<?, ?> record, int partition) {
    recordCount++;
    int key = index.findOrAdd(record, partition, arena.size);
    if (key == arena.size) {
      appendKey(record, partition);
      appendNode(key, record);
      return;
    }
    int lastNode = arena.getInt(key + LAST_NODE);
    if (arena.getInt(lastNode + VALUE_LENGTH) == record.valueLength
        && arena.matches(lastNode + NODE_HEADER_BYTES, record.bytes, record.keyLength, record.valueLength)) {
      arena.putInt(lastNode + COUNT, arena.getInt(lastNode + COUNT) + 1);
    } else {
      arena.putInt(lastNode + NEXT_NODE, arena.size);
      appendNode(key, record);
    }
  }

  private void appendNode(int key, SerializedRecord<?, ?> record) {
    int node = arena.skip(NODE_HEADER_BYTES);
    arena.putInt(node + VALUE_LENGTH, record.valueLength);
    arena.putInt(node + COUNT, 1);
    arena.putInt(node + NEXT_NODE, NO_NODE);
    arena.write(record.bytes, record.keyLength, record.valueLength);
    arena.putInt(key + LAST_NODE, node);
  }

  @Override
  void clear() {
    super.clear();
    index.clear();
    recordCount = 0;
  }

  @Override
  long[] listEntries() {
    long[] entries = new long[keyCount];
    int[] keys = index.listKeys();
    Arrays.setAll(entries, at -> KeySorter.toEntry(arena.getInt(keys[at] + PARTITION), keys[at]));
    return entries;
  }

  @Override
  RecordCursor openCursor(long[] entries, int from, int to) {
    return new RecordCursor() {
      private int nextEntry = from;
      private int nextNode = NO_NODE;
      private int copiesLeft;

      @Override
      boolean next() {
        repeatsKey = copiesLeft > 0 || nextNode != NO_NODE;
        if (!repeatsKey) {
          if (nextEntry == to) return false;
          moveToNextKey();
        }
        if (copiesLeft == 0) moveToNextNode();
        copiesLeft--;
        return true;
      }

      private void moveToNextKey() {
        int key = KeySorter.offsetOf(entries[nextEntry]);
        nextEntry++;
        bytes = arena.bytes;
        keyStart = key + KEY_HEADER_BYTES;
        keyLength = arena.getInt(key + KEY_LENGTH);
        nextNode = keyStart + keyLength;
      }

      private void moveToNextNode() {
        valueStart = nextNode + NODE_HEADER_BYTES;
        valueLength = arena.getInt(nextNode + VALUE_LENGTH);
        copiesLeft = arena.getInt(nextNode + COUNT);
        nextNode = arena.getInt(nextNode + NEXT_NODE);
      }
    };
  }
}
