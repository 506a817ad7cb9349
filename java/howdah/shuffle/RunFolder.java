package howdah.shuffle;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.mapred.Counters.Counter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.TaskCounter;

/** Writes and merges the run files of one attempt, in a folder that the runner removes afterwards. */
public final class RunFolder {
  /** The property that names the folder. */
  public static final String PATH_PROPERTY = "howdah.task.run-folder";
  private static final long MAX_MERGE_BUFFER_BYTES = Math.min(64L << 20, Runtime.getRuntime().maxMemory() / 8);

  /** Writes the sorted records of one partition. */
  interface PartitionSource {
    void writeTo(RunFileWriter writer, int partition) throws IOException;
  }

  final KeyOrder order;
  private final String path;
  private final Reporter reporter;
  private final Counter spilledRecords;
  private int fileCount;

  RunFolder(JobConf job, Reporter reporter) {
    this.reporter = reporter;
    path = job.get(PATH_PROPERTY);
    order = new KeyOrder(job.getOutputKeyComparator());
    spilledRecords = reporter.getCounter(TaskCounter.SPILLED_RECORDS);
  }

  /** Writes a run file, and returns its path. */
  String write(int partitions, PartitionSource source) throws IOException {
    fileCount++;
    String file = new File(path, fileCount + ".run").getPath();
    try (RunFileWriter writer = new RunFileWriter(file, partitions)) {
      for (int partition = 0; partition < partitions; partition++) {
        source.writeTo(writer, partition);
        writer.endSegment();
        reporter.progress();
      }
      spilledRecords.increment(writer.records);
      writer.finish();
    }
    return file;
  }

  /** Merges segments. If their read buffers would take too much memory, neighbours are first merged into files. */
  RecordCursor merge(List<Segment> segments) throws IOException {
    List<List<Segment>> groups = groupNeighbours(segments);
    if (groups.size() == 1) {
      return new MergeCursor(groups.get(0), order, reporter);
    }
    List<Segment> merged = new ArrayList<>();
    for (List<Segment> group : groups) {
      String file = write(1, (writer, partition) -> writer.writeAll(new MergeCursor(group, order, reporter)));
      merged.add(Segment.find(file, 0));
    }
    return merge(merged);
  }

  private static List<List<Segment>> groupNeighbours(List<Segment> segments) {
    List<List<Segment>> groups = new ArrayList<>();
    List<Segment> group = new ArrayList<>();
    long bufferBytes = 0;
    for (Segment segment : segments) {
      if (segment.bytes == 0) continue;
      if (group.size() >= 2 && bufferBytes + segment.bufferBytes > MAX_MERGE_BUFFER_BYTES) {
        groups.add(group);
        group = new ArrayList<>();
        bufferBytes = 0;
      }
      group.add(segment);
      bufferBytes += segment.bufferBytes;
    }
    groups.add(group);
    return groups;
  }
}
