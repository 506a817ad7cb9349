package howdah.shuffle;

import java.util.Arrays;
import org.apache.hadoop.io.WritableComparator;

/**
 * The keys in a sort buffer, each with its partition. If the table deduplicates, it finds an equal key in an
 * open-addressing hash table, so that each distinct key is stored and sorted once.
 */
final class KeyTable {
  /** A key's share of the arrays here, of the hash table, and of the arrays that a sort needs. */
  static final int BYTES_PER_KEY = 32;
  private static final int INITIAL_KEYS = 1024;

  int count;
  int[] starts = new int[INITIAL_KEYS];
  int[] lengths = new int[INITIAL_KEYS];
  int[] partitions = new int[INITIAL_KEYS];
  /** Each slot holds a key's hash in its high half and its index + 1 in its low half, or 0. Null if not deduplicating. */
  private long[] slots;

  KeyTable(boolean deduplicates) {
    slots = deduplicates ? new long[4 * INITIAL_KEYS] : null;
  }

  /** Returns the index of an equal key if the table has one and deduplicates. Otherwise adds the key at the end. */
  int add(byte[] bytes, int start, int length, int partition) {
    if (slots == null) {
      return append(start, length, partition);
    }
    int hash = hash(bytes, start, length);
    int mask = slots.length - 1;
    int slot = hash & mask;
    for (; slots[slot] != 0; slot = (slot + 1) & mask) {
      int index = (int) slots[slot] - 1;
      if ((int) (slots[slot] >>> Integer.SIZE) == hash && isEqual(index, bytes, start, length, partition)) {
        return index;
      }
    }
    slots[slot] = ((long) hash << Integer.SIZE) | (count + 1);
    if (2 * count > slots.length) growSlots();
    return append(start, length, partition);
  }

  void clear() {
    count = 0;
    if (slots != null) Arrays.fill(slots, 0);
  }

  private boolean isEqual(int index, byte[] bytes, int start, int length, int partition) {
    return partitions[index] == partition
        && WritableComparator.compareBytes(bytes, starts[index], lengths[index], bytes, start, length) == 0;
  }

  private int append(int start, int length, int partition) {
    if (count == starts.length) {
      int capacity = count + count / 2;
      starts = Arrays.copyOf(starts, capacity);
      lengths = Arrays.copyOf(lengths, capacity);
      partitions = Arrays.copyOf(partitions, capacity);
    }
    int index = count;
    starts[index] = start;
    lengths[index] = length;
    partitions[index] = partition;
    count++;
    return index;
  }

  private void growSlots() {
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
  private static int hash(byte[] bytes, int start, int length) {
    int hash = 0x811c9dc5;
    for (int at = start; at < start + length; at++) {
      hash = (hash ^ bytes[at]) * 0x01000193;
    }
    return hash ^ (hash >>> 15);
  }
}
