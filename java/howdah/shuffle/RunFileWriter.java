package howdah.shuffle;

import static howdah.shuffle.Segment.BLOCK_BYTES;
import static howdah.shuffle.Segment.BLOCK_HEADER_BYTES;
import static howdah.shuffle.Segment.FILE_HEADER;
import static howdah.shuffle.Segment.INDEX_ENTRY_BODY_BYTES;
import static howdah.shuffle.Segment.INDEX_ENTRY_BYTES;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.Closeable;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.zip.CRC32;

/** Writes a run file, in the format that Howdah's workers serve. docs/internals/stored-data.md describes it. */
final class RunFileWriter implements Closeable {
  /** Two varints of up to five bytes each. */
  private static final int MAX_RECORD_HEADER_BYTES = 10;
  private static final int WRITE_BYTES = 4 * BLOCK_BYTES;

  long records;
  private final RandomAccessFile file;
  private final ByteBuffer index;
  private final CRC32 checksum = new CRC32();

  /** Holds the blocks that have not been written yet, of which the last is still open. */
  private byte[] buffer = new byte[WRITE_BYTES + 2 * BLOCK_BYTES];
  /** Where the open block's header will go. */
  private int blockStart;
  private int end = BLOCK_HEADER_BYTES;
  private long writtenBytes;
  private long segmentOffset;
  private int largestBlock;

  RunFileWriter(String path, int partitions) throws IOException {
    index = ByteBuffer.allocate(FILE_HEADER.length + partitions * INDEX_ENTRY_BYTES).order(LITTLE_ENDIAN);
    index.put(FILE_HEADER);
    writtenBytes = index.capacity();
    segmentOffset = writtenBytes;
    file = new RandomAccessFile(path, "rw");
    file.seek(writtenBytes);
  }

  void writeAll(RecordCursor cursor) throws IOException {
    while (cursor.next()) {
      write(cursor.bytes, cursor.keyStart, cursor.keyLength, cursor.valueStart, cursor.valueLength, cursor.repeatsKey);
    }
  }

  void write(byte[] bytes, int keyStart, int keyLength, int valueStart, int valueLength, boolean repeatsKey)
      throws IOException {
    int maxRecordBytes = MAX_RECORD_HEADER_BYTES + keyLength + valueLength;
    if (openBlockBytes() + maxRecordBytes > BLOCK_BYTES) {
      endBlock();
      if (maxRecordBytes + BLOCK_HEADER_BYTES > buffer.length - end) {
        buffer = Arrays.copyOf(buffer, WRITE_BYTES + 2 * BLOCK_BYTES + maxRecordBytes);
      }
    }
    // A block's first record always has its key, so that a reader needs only one block at a time.
    if (repeatsKey && openBlockBytes() > 0) {
      putVarint(2 * valueLength + 1);
    } else {
      putVarint(2 * valueLength);
      putVarint(keyLength);
      put(bytes, keyStart, keyLength);
    }
    put(bytes, valueStart, valueLength);
    records++;
  }

  /** Ends the current partition. */
  void endSegment() throws IOException {
    endBlock();
    long bytes = writtenBytes + blockStart - segmentOffset;
    int segmentChecksum = (int) checksum.getValue();

    int entryStart = index.position();
    index.putLong(segmentOffset).putLong(bytes).putInt(largestBlock).putInt(segmentChecksum);
    checksum.reset();
    checksum.update(index.array(), entryStart, INDEX_ENTRY_BODY_BYTES);
    index.putInt((int) checksum.getValue());

    checksum.reset();
    segmentOffset += bytes;
    largestBlock = 0;
  }

  /** Writes the index. */
  void finish() throws IOException {
    flush();
    file.seek(0);
    file.write(index.array());
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private int openBlockBytes() {
    return end - blockStart - BLOCK_HEADER_BYTES;
  }

  private void endBlock() throws IOException {
    int length = openBlockBytes();
    if (length == 0) return;
    checksum.update(buffer, blockStart + BLOCK_HEADER_BYTES, length);
    ByteBuffer header = ByteBuffer.wrap(buffer, blockStart, BLOCK_HEADER_BYTES).order(LITTLE_ENDIAN);
    header.putInt(length).putInt((int) checksum.getValue());
    largestBlock = Math.max(largestBlock, length);
    blockStart = end;
    end += BLOCK_HEADER_BYTES;
    if (blockStart >= WRITE_BYTES) flush();
  }

  /** The open block must be empty. */
  private void flush() throws IOException {
    file.write(buffer, 0, blockStart);
    writtenBytes += blockStart;
    blockStart = 0;
    end = BLOCK_HEADER_BYTES;
  }

  private void put(byte[] bytes, int start, int length) {
    System.arraycopy(bytes, start, buffer, end, length);
    end += length;
  }

  /** Unsigned LEB128. */
  private void putVarint(int number) {
    int rest = number;
    for (; (rest & ~0x7f) != 0; rest >>>= 7) {
      buffer[end++] = (byte) (rest | 0x80);
    }
    buffer[end++] = (byte) rest;
  }
}
