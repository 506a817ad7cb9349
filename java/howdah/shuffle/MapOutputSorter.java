package howdah.shuffle;

import howdah.bridge.Bridge;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.mapred.Counters.Counter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.Task.TaskReporter;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;

/** Takes the place of Hadoop's map output buffer. An external merge sort turns a map's records into one run file. */
public final class MapOutputSorter<K, V> implements MapOutputCollector<K, V> {
  /** The paths of the run files that have been written so far. */
  private final List<String> spills = new ArrayList<>();
  private TaskReporter reporter;
  private int partitions;
  private int minSpillsToCombineAgain;
  private MapOutputTypes<K, V> types;
  private RunFolder runs;
  private Combiner<K, V> combiner;
  private SerializedRecord<K, V> record;
  private SortBuffer buffer;
  private long outputBytes;
  private Counter outputRecords;
  /** A job's code may catch an error from `collect`. The map must then fail, because a spill may be incomplete. */
  private boolean hasFailedSpill;

  /** Hadoop creates the sorter by reflection. */
  public MapOutputSorter() {}

  @Override
  public void init(Context context) throws IOException, ClassNotFoundException {
    JobConf job = context.getJobConf();
    reporter = context.getReporter();
    partitions = job.getNumReduceTasks();
    minSpillsToCombineAgain = job.getInt(MRJobConfig.MAP_COMBINE_MIN_SPILLS, 3);
    types = new MapOutputTypes<>(job);
    runs = new RunFolder(job, reporter);
    combiner = Combiner.of(context, types);
    outputRecords = reporter.getCounter(TaskCounter.MAP_OUTPUT_RECORDS);
    long wantedBytes = (long) job.getInt(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB) << 20;
    int capacityBytes = (int) Math.min(Math.min(wantedBytes, 1L << 30), Runtime.getRuntime().maxMemory() / 4);
    record = new SerializedRecord<>(types);
    buffer = combiner == null ? new PlainSortBuffer(capacityBytes) : new GroupingSortBuffer(capacityBytes);
  }

  @Override
  public synchronized void collect(K key, V value, int partition) throws IOException {
    reporter.progress();
    types.check(key, value);
    if (partition < 0 || partition >= partitions) {
      throw new IOException("Illegal partition for " + key + " (" + partition + ")");
    }
    record.set(key, value);
    if (!buffer.hasRoomFor(record) && buffer.keyCount > 0) spill();
    buffer.add(record, partition);
    outputRecords.increment(1);
    outputBytes += record.length();
  }

  @Override
  public synchronized void flush() throws IOException {
    if (buffer.keyCount > 0 || spills.isEmpty()) spill();
    reporter.getCounter(TaskCounter.MAP_OUTPUT_BYTES).increment(outputBytes);
    buffer = null; // The merge may need the memory.
    Bridge.call("setMapOutput", spills.size() == 1 ? spills.get(0) : mergeSpills());
  }

  @Override
  public void close() {}

  private void spill() throws IOException {
    if (hasFailedSpill) throw new IOException("An earlier spill of the map's output failed.");
    hasFailedSpill = true;
    RecordCursor[] sorted = buffer.sort(runs.order, reporter, partitions);
    spills.add(runs.write(partitions, (writer, partition) -> {
      if (sorted[partition] == null) return;
      if (combiner != null) {
        combiner.combine(sorted[partition], writer);
      } else {
        writer.writeAll(sorted[partition]);
      }
    }));
    buffer.clear();
    hasFailedSpill = false;
  }

  private String mergeSpills() throws IOException {
    boolean combinesAgain = combiner != null && spills.size() >= minSpillsToCombineAgain;
    String output = runs.write(partitions, (writer, partition) -> {
      List<Segment> segments = new ArrayList<>();
      for (String spill : spills) {
        segments.add(Segment.find(spill, partition));
      }
      if (combinesAgain) {
        combiner.combine(runs.merge(segments), writer);
      } else {
        writer.writeAll(runs.merge(segments));
      }
    });
    for (String spill : spills) {
      Files.delete(Paths.get(spill));
    }
    return output;
  }
}
