package howdah.shuffle;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;

/** One partition's records in a run file. docs/internals/stored-data.md describes the format. */
final class Segment {
  static final byte[] FILE_HEADER = {'H', 'W', 'D', 'R', 1, 0, 0, 0};
  static final int INDEX_ENTRY_BYTES = 28;
  static final int INDEX_ENTRY_BODY_BYTES = 24;
  static final int BLOCK_BYTES = 64 * 1024;
  static final int BLOCK_HEADER_BYTES = 8;

  final String path;
  final long offset;
  final long bytes;
  /** The size of buffer that a reader needs: the largest block, and the header of the next. */
  final int bufferBytes;
  /** The CRC-32 of all of the segment's records. */
  final int checksum;
  /** The map attempt that must run again if the segment is damaged, or null for this task's own file. */
  final String map;

  Segment(String path, long offset, long bytes, int bufferBytes, int checksum, String map) {
    this.path = path;
    this.offset = offset;
    this.bytes = bytes;
    this.bufferBytes = bufferBytes;
    this.checksum = checksum;
    this.map = map;
  }

  /** Reads an entry of the index of one of this task's own files. A map's many spills thus take no memory. */
  static Segment find(String path, int partition) throws IOException {
    ByteBuffer entry = ByteBuffer.allocate(INDEX_ENTRY_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    try (RandomAccessFile file = new RandomAccessFile(path, "r")) {
      file.seek(FILE_HEADER.length + (long) partition * INDEX_ENTRY_BYTES);
      file.readFully(entry.array());
    }
    CRC32 entryChecksum = new CRC32();
    entryChecksum.update(entry.array(), 0, INDEX_ENTRY_BODY_BYTES);
    if ((int) entryChecksum.getValue() != entry.getInt(INDEX_ENTRY_BODY_BYTES)) {
      throw new IOException("The index of the intermediate file " + path + " is damaged.");
    }
    long offset = entry.getLong();
    long bytes = entry.getLong();
    int largestBlock = entry.getInt();
    return new Segment(path, offset, bytes, largestBlock + BLOCK_HEADER_BYTES, entry.getInt(), null);
  }
}
