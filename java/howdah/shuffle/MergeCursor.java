package howdah.shuffle;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.util.Progressable;

/** Merges sorted segments with a loser tree. The merge is stable: equal keys keep the order of their segments. */
final class MergeCursor extends RecordCursor {
  private static final int NO_INPUT = -1;

  private final KeyOrder order;
  private final Progressable progressable;
  /** A reader becomes null at its end. */
  private final SegmentReader[] readers;
  private final long[] prefixes;
  /** Node 0 holds the input with the least key. Each other node holds the loser of the match that was played there. */
  private final int[] tree;
  private final long totalBytes;
  private long bytesRead;
  private float fractionRead;
  private boolean hasStarted;

  MergeCursor(List<Segment> segments, KeyOrder order, Progressable progressable) throws IOException {
    this.order = order;
    this.progressable = progressable;
    int inputs = Math.max(segments.size(), 1);
    readers = new SegmentReader[inputs];
    prefixes = new long[inputs];
    tree = new int[inputs];
    totalBytes = segments.stream().mapToLong(segment -> segment.bytes).sum();
    Arrays.fill(tree, NO_INPUT);
    for (int input = 0; input < inputs; input++) {
      if (!segments.isEmpty()) {
        readers[input] = new SegmentReader(segments.get(input));
        advance(input);
      }
      replay(input);
    }
  }

  @Override
  boolean next() throws IOException {
    int previous = tree[0];
    if (hasStarted && readers[previous] != null) {
      advance(previous);
      // An input that repeats its key is still the winner.
      repeatsKey = readers[previous] != null && readers[previous].repeatsKey;
      if (!repeatsKey) replay(previous);
    }
    hasStarted = true;
    SegmentReader winner = readers[tree[0]];
    if (winner == null) return false;
    bytes = winner.bytes;
    keyStart = winner.keyStart;
    keyLength = winner.keyLength;
    valueStart = winner.valueStart;
    valueLength = winner.valueLength;
    return true;
  }

  @Override
  float fractionRead() {
    return fractionRead;
  }

  private void advance(int input) throws IOException {
    SegmentReader reader = readers[input];
    long readBefore = reader.bytesRead;
    if (!reader.next()) {
      readers[input] = null;
      return;
    }
    if (!reader.repeatsKey) prefixes[input] = order.prefix(reader.bytes, reader.keyStart, reader.keyLength);
    if (reader.bytesRead != readBefore) {
      bytesRead += reader.bytesRead - readBefore;
      fractionRead = (float) bytesRead / totalBytes;
      progressable.progress();
    }
  }

  /** Plays an input's matches from its leaf to the root. While the tree is being built, it stops at an empty node. */
  private void replay(int input) {
    int winner = input;
    for (int node = (input + tree.length) / 2; node > 0; node /= 2) {
      int opponent = tree[node];
      if (opponent == NO_INPUT) {
        tree[node] = winner;
        return;
      }
      if (isBefore(opponent, winner)) {
        tree[node] = winner;
        winner = opponent;
      }
    }
    tree[0] = winner;
  }

  private boolean isBefore(int left, int right) {
    SegmentReader a = readers[left];
    SegmentReader b = readers[right];
    if (a == null || b == null) return b == null;
    if (prefixes[left] != prefixes[right]) return prefixes[left] < prefixes[right];
    int comparison = order.compare(a.bytes, a.keyStart, a.keyLength, b.bytes, b.keyStart, b.keyLength);
    return comparison != 0 ? comparison < 0 : left < right;
  }
}
