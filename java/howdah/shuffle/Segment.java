package howdah.shuffle;

/** One partition's records in a run file. docs/internals/stored-data.md describes the format. */
final class Segment {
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
}
