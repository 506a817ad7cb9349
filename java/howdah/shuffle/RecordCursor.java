package howdah.shuffle;

import java.io.IOException;

/**
 * Iterates over serialized records in sorted order. The key and the value are borrowed until the next call of `next`.
 */
abstract class RecordCursor {
  /** The array that holds both the key and the value. */
  byte[] bytes;
  int keyStart;
  int keyLength;
  int valueStart;
  int valueLength;
  /** True if the key is known to have the same bytes as the previous record's. False if it may differ. */
  boolean repeatsKey;

  /** Moves to the next record. Returns false at the end. */
  abstract boolean next() throws IOException;

  /** How much has been read, from 0 to 1. */
  float fractionRead() {
    return 0;
  }
}
