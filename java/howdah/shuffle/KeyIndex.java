package howdah.shuffle;

import static howdah.shuffle.SortBuffer.KEY_HEADER_BYTES;
import static howdah.shuffle.SortBuffer.KEY_LENGTH;
import static howdah.shuffle.SortBuffer.PARTITION;

import java.util.Arrays;

/** An open-addressing hash table of the keys in a sort buffer. A key is named by the offset of its header. */
final class KeyIndex {
  /** The table is at least a quarter full after it has grown. */
  static final int MAX_BYTES_PER_KEY = 4 * Long.BYTES;
  private static final int INITIAL_SLOTS = 4096;

  private final ByteArena arena;
  /** Each slot holds a key's hash in its high half and its offset + 1 in its low half, or 0. */
  private long[] slots = new long[INITIAL_SLOTS];
  private int count;

  KeyIndex(ByteArena arena) {
    this.arena = arena;
  }

  /** Finds the record's key in its partition. If it is new, returns `newKey`, where the caller must then store it. */
  int findOrAdd(SerializedRecord<?, ?> record, int partition, int newKey) {
    int length = record.keyLength;
    int hash = hash(record.bytes, length, partition);
    int mask = slots.length - 1;
    int slot = hash & mask;
    for (; slots[slot] != 0; slot = (slot + 1) & mask) {
      int other = (int) slots[slot] - 1;
      if ((int) (slots[slot] >>> Integer.SIZE) == hash
          && arena.getInt(other + KEY_LENGTH) == length
          && arena.getInt(other + PARTITION) == partition
          && arena.matches(other + KEY_HEADER_BYTES, record.bytes, 0, length)) {
        return other;
      }
    }
    slots[slot] = ((long) hash << Integer.SIZE) | (newKey + 1);
    count++;
    if (2 * count > slots.length) grow();
    return newKey;
  }

  /** Returns the keys in the order in which they were added. */
  int[] listKeys() {
    int[] keys = new int[count];
    int listed = 0;
    for (long slot : slots) {
      if (slot == 0) continue;
      keys[listed] = (int) slot - 1;
      listed++;
    }
    Arrays.sort(keys);
    return keys;
  }

  void clear() {
    Arrays.fill(slots, 0);
    count = 0;
  }

  private void grow() {
    long[] previous = slots;
    slots = new long[2 * previous.length];
    int mask = slots.length - 1;
    for (long entry : previous) {
      if (entry == 0) continue;
      int slot = (int) (entry >>> Integer.SIZE) & mask;
      while (slots[slot] != 0) slot = (slot + 1) & mask;
      slots[slot] = entry;
    }
  }

  /** FNV-1a, with the high bits folded into the low ones that choose a slot. */
  private static int hash(byte[] bytes, int length, int partition) {
    int hash = (0x811c9dc5 ^ partition) * 0x01000193;
    for (int at = 0; at < length; at++) {
      hash = (hash ^ bytes[at]) * 0x01000193;
    }
    return hash ^ (hash >>> 15);
  }
}
