package howdah.shuffle;

import static howdah.shuffle.Segment.BLOCK_HEADER_BYTES;

import howdah.bridge.Bridge;
import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.zip.CRC32;
import org.apache.hadoop.io.WritableComparator;

/**
 * Reads a segment one block at a time, and verifies each block before any of it is used. The file is opened for each
 * block, so that a merge of any width holds no file descriptors.
 */
final class SegmentReader extends RecordCursor {
  /** How much of the segment has been read from its file. */
  long bytesRead;
  private final Segment segment;
  private final CRC32 checksum = new CRC32();
  /** The unread records of the current block are in [position, blockEnd). */
  private int position;
  private int blockEnd;

  SegmentReader(Segment segment) {
    this.segment = segment;
    bytes = new byte[segment.bufferBytes];
  }

  @Override
  boolean next() throws IOException {
    if (position == blockEnd && !readBlock()) return false;
    int header = readVarint();
    repeatsKey = (header & 1) == 1;
    if (!repeatsKey) {
      keyLength = readVarint();
      keyStart = position;
      position += keyLength;
    }
    valueStart = position;
    valueLength = header >>> 1;
    position += valueLength;
    return true;
  }

  private boolean readBlock() throws IOException {
    if (bytesRead == segment.bytes) {
      if ((int) checksum.getValue() != segment.checksum) throw damaged("a checksum does not match");
      return false;
    }
    int available = (int) Math.min(bytes.length, segment.bytes - bytesRead);
    try (RandomAccessFile file = new RandomAccessFile(segment.path, "r")) {
      file.seek(segment.offset + bytesRead);
      file.readFully(bytes, 0, available);
    } catch (FileNotFoundException | EOFException error) {
      throw damaged("it is gone, or cut short");
    }
    int length = readLittleEndianInt(0);
    if (length <= 0 || length > available - BLOCK_HEADER_BYTES) throw damaged("a block's length is wrong");
    checksum.update(bytes, BLOCK_HEADER_BYTES, length);
    if ((int) checksum.getValue() != readLittleEndianInt(Integer.BYTES)) throw damaged("a checksum does not match");
    position = BLOCK_HEADER_BYTES;
    blockEnd = BLOCK_HEADER_BYTES + length;
    bytesRead += blockEnd;
    return true;
  }

  private int readLittleEndianInt(int start) {
    return Integer.reverseBytes(WritableComparator.readInt(bytes, start));
  }

  private int readVarint() {
    int number = 0;
    for (int shift = 0; ; shift += 7) {
      byte next = bytes[position++];
      number |= (next & 0x7f) << shift;
      if (next >= 0) return number;
    }
  }

  /** The runner ends the attempt at once, so that a job's code cannot catch the error and go on without the records. */
  private IOException damaged(String detail) throws IOException {
    Bridge.call("reportDamagedRun", segment.path, segment.map, detail);
    return new IOException("The intermediate file " + segment.path + " is damaged: " + detail + ".");
  }
}
