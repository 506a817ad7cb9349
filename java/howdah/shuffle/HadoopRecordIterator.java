package howdah.shuffle;

import java.io.IOException;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;

/** Presents a cursor as the iterator from which Hadoop feeds reducers and combiners. */
final class HadoopRecordIterator implements RawKeyValueIterator {
  private final RecordCursor cursor;
  private final DataInputBuffer key = new DataInputBuffer();
  private final DataInputBuffer value = new DataInputBuffer();
  private final Progress progress = new Progress() {
    @Override
    public float getProgress() {
      return cursor.fractionRead();
    }
  };

  HadoopRecordIterator(RecordCursor cursor) {
    this.cursor = cursor;
  }

  @Override
  public boolean next() throws IOException {
    if (!cursor.next()) {
      return false;
    }
    key.reset(cursor.bytes, cursor.keyStart, cursor.keyLength);
    value.reset(cursor.bytes, cursor.valueStart, cursor.valueLength);
    return true;
  }

  @Override
  public DataInputBuffer getKey() {
    return key;
  }

  @Override
  public DataInputBuffer getValue() {
    return value;
  }

  @Override
  public Progress getProgress() {
    return progress;
  }

  @Override
  public void close() {}
}
