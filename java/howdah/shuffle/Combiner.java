package howdah.shuffle;

import java.io.IOException;
import java.io.InterruptedIOException;
import org.apache.hadoop.mapred.Counters.Counter;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.Task.CombinerRunner;
import org.apache.hadoop.mapred.Task.TaskReporter;
import org.apache.hadoop.mapreduce.TaskCounter;

/**
 * Runs a job's combiner on sorted records. As in Hadoop, its output is taken to be sorted, and stays in its partition.
 */
final class Combiner<K, V> {
  private final CombinerRunner<K, V> runner;
  private final MapOutputTypes<K, V> types;
  private final TaskReporter reporter;
  private final Counter outputRecords;
  private final SerializedRecord<K, V> record;

  /** Returns null if the job has no combiner. */
  static <K, V> Combiner<K, V> of(MapOutputCollector.Context context, MapOutputTypes<K, V> types)
      throws IOException, ClassNotFoundException {
    TaskReporter reporter = context.getReporter();
    Counter inputRecords = reporter.getCounter(TaskCounter.COMBINE_INPUT_RECORDS);
    CombinerRunner<K, V> runner =
        CombinerRunner.create(context.getJobConf(), context.getMapTask().getTaskID(), inputRecords, reporter, null);
    return runner == null ? null : new Combiner<>(runner, types, reporter);
  }

  private Combiner(CombinerRunner<K, V> runner, MapOutputTypes<K, V> types, TaskReporter reporter) throws IOException {
    this.runner = runner;
    this.types = types;
    this.reporter = reporter;
    outputRecords = reporter.getCounter(TaskCounter.COMBINE_OUTPUT_RECORDS);
    record = new SerializedRecord<>(types);
  }

  void combine(RecordCursor input, RunFileWriter output) throws IOException {
    try {
      runner.combine(new HadoopRecordIterator(input), (key, value) -> write(key, value, output));
    } catch (InterruptedException error) {
      throw (IOException) new InterruptedIOException("The combiner was interrupted.").initCause(error);
    } catch (ClassNotFoundException error) {
      throw new IOException(error);
    }
  }

  private void write(K key, V value, RunFileWriter output) throws IOException {
    types.check(key, value);
    record.set(key, value);
    output.write(record.bytes, 0, record.keyLength, record.keyLength, record.valueLength, false);
    outputRecords.increment(1);
    reporter.progress();
  }
}
