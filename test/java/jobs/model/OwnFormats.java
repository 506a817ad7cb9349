import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.*;
import org.apache.hadoop.mapreduce.*;

/** A map-only job with its own splits, input format, output format, committer and codec. */
public class OwnFormats {
  public static class Range extends InputSplit implements Writable {
    int end;

    public long getLength() {
      return end;
    }

    public String[] getLocations() {
      return new String[] {"no-such-host"};
    }

    public void write(DataOutput out) throws IOException {
      out.writeInt(end);
    }

    public void readFields(DataInput in) throws IOException {
      end = in.readInt();
    }
  }

  public static class Ranges extends InputFormat<Integer, Integer> {
    @Override
    public List<InputSplit> getSplits(JobContext job) {
      List<InputSplit> splits = new ArrayList<>();
      for (int end : new int[] {2, 0, 5, 3}) {
        Range range = new Range();
        range.end = end;
        splits.add(range);
      }
      return splits;
    }

    @Override
    public RecordReader<Integer, Integer> createRecordReader(InputSplit split, TaskAttemptContext task) {
      return new RecordReader<Integer, Integer>() {
        private int number;

        public void initialize(InputSplit split, TaskAttemptContext task) {}

        public boolean nextKeyValue() {
          number++;
          return number <= ((Range) split).end;
        }

        public Integer getCurrentKey() {
          return number;
        }

        public Integer getCurrentValue() {
          return number * number;
        }

        public float getProgress() {
          return Float.NaN;
        }

        public void close() {}
      };
    }
  }

  /** META-INF/services names this codec. A cast to it fails if an attempt gets the class of an earlier one. */
  public static class Shout extends DefaultCodec {
    @Override
    public String getDefaultExtension() {
      return ".shout";
    }
  }

  /** Writes a file for each step that it is asked to take, and moves a task's file into place when the task commits. */
  public static class Ledger extends OutputCommitter {
    static Path pathOf(String name) {
      return new Path("out/OwnFormats", name);
    }

    static String nameOf(TaskAttemptContext task) {
      return "map-" + task.getTaskAttemptID().getTaskID().getId();
    }

    private static void note(JobContext job, String step) throws IOException {
      FileSystem.get(job.getConfiguration()).create(pathOf(step), false).close();
    }

    public void setupJob(JobContext job) throws IOException {
      note(job, "job-was-set-up");
    }

    public void commitJob(JobContext job) throws IOException {
      int files = FileSystem.get(job.getConfiguration()).listStatus(pathOf(".")).length;
      note(job, "job-committed-after-" + files + "-files");
    }

    public void setupTask(TaskAttemptContext task) throws IOException {
      note(task, nameOf(task) + "-was-set-up");
    }

    public boolean needsTaskCommit(TaskAttemptContext task) {
      return !nameOf(task).equals("map-3");
    }

    public void commitTask(TaskAttemptContext task) throws IOException {
      FileSystem.get(task.getConfiguration()).rename(pathOf(nameOf(task) + ".pending"), pathOf(nameOf(task)));
    }

    public void abortTask(TaskAttemptContext task) throws IOException {
      note(task, nameOf(task) + "-aborted");
    }
  }

  public static class LedgerFormat extends OutputFormat<Integer, Integer> {
    @Override
    public RecordWriter<Integer, Integer> getRecordWriter(TaskAttemptContext task) throws IOException {
      Configuration conf = task.getConfiguration();
      Shout codec = (Shout) new CompressionCodecFactory(conf).getCodec(new Path("any.shout"));
      OutputStream file = FileSystem.get(conf).create(Ledger.pathOf(Ledger.nameOf(task) + ".pending"));
      PrintStream out = new PrintStream(codec.createOutputStream(file));
      return new RecordWriter<Integer, Integer>() {
        public void write(Integer number, Integer square) {
          out.println(number + " " + square);
        }

        public void close(TaskAttemptContext task) {
          out.close();
        }
      };
    }

    @Override
    public void checkOutputSpecs(JobContext job) {}

    @Override
    public OutputCommitter getOutputCommitter(TaskAttemptContext task) {
      return new Ledger();
    }
  }

  static void run(Configuration conf) throws Exception {
    Job job = Scenarios.newJob(conf, "OwnFormats", null);
    job.setInputFormatClass(Ranges.class);
    job.setOutputFormatClass(LedgerFormat.class);
    job.setNumReduceTasks(0);
    Scenarios.finish(job);
  }
}
