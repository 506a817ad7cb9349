import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapred.lib.MultipleOutputs;

/** The `mapred` API: a MapRunnable, a combiner with its own grouping, named outputs, side-effect files and codecs. */
public class OldApi {
  public static class ReadAll extends MapReduceBase implements MapRunnable<Text, Text, Reading, Text> {
    private JobConf job;

    @Override
    public void configure(JobConf job) {
      this.job = job;
    }

    @Override
    public void run(RecordReader<Text, Text> input, OutputCollector<Reading, Text> output, Reporter reporter)
        throws IOException {
      Text file = new Text(new Path(job.get("map.input.file")).getName());
      Text station = input.createKey();
      Text value = input.createValue();
      while (input.next(station, value)) {
        output.collect(Reading.of(station.toString(), Integer.parseInt(value.toString())), file);
        reporter.incrCounter("Lines by file", file.toString(), 1);
      }
      Path side = new Path(FileOutputFormat.getWorkOutputPath(job), "side-" + file);
      try (OutputStream out = side.getFileSystem(job).create(side)) {
        out.write((reporter.getInputSplit().getLength() + " bytes, " + job.get("mapred.task.is.map")).getBytes());
      }
    }
  }

  /** Under the combiner's grouping, a station's first reading is its highest. */
  public static class KeepHighest extends MapReduceBase implements Reducer<Reading, Text, Reading, Text> {
    @Override
    public void reduce(Reading key, Iterator<Text> files, OutputCollector<Reading, Text> output, Reporter reporter)
        throws IOException {
      output.collect(key, files.next());
    }
  }

  public static class ByFirstLetter extends MapReduceBase implements Partitioner<Reading, Text> {
    @Override
    public int getPartition(Reading key, Text value, int partitions) {
      return key.station.charAt(0) % partitions;
    }
  }

  public static class Report extends MapReduceBase implements Reducer<Reading, Text, Text, Text> {
    private MultipleOutputs outputs;

    @Override
    public void configure(JobConf job) {
      outputs = new MultipleOutputs(job);
    }

    @Override
    @SuppressWarnings("unchecked")
    public void reduce(Reading key, Iterator<Text> files, OutputCollector<Text, Text> output, Reporter reporter)
        throws IOException {
      outputs.getCollector("highest", reporter).collect(key, NullWritable.get());
      output.collect(new Text(key.station), new Text(Scenarios.sorted(files).toString()));
    }

    @Override
    public void close() throws IOException {
      outputs.close();
    }
  }

  static void run(Configuration conf) throws Exception {
    JobConf job = new JobConf(conf, OldApi.class);
    job.setMaxMapAttempts(1);
    job.setNumMapTasks(1);
    job.setInputFormat(KeyValueTextInputFormat.class);
    FileInputFormat.setInputPaths(job, "readings");
    job.setMapRunnerClass(ReadAll.class);
    job.setMapOutputKeyClass(Reading.class);
    job.setMapOutputValueClass(Text.class);
    job.setMapOutputCompressorClass(DefaultCodec.class);
    job.setCombinerClass(KeepHighest.class);
    job.setCombinerKeyGroupingComparator(Reading.ByStation.class);
    job.setPartitionerClass(ByFirstLetter.class);
    job.setOutputValueGroupingComparator(Reading.ByStation.class);
    job.setReducerClass(Report.class);
    job.setNumReduceTasks(3);
    MultipleOutputs.addNamedOutput(job, "highest", TextOutputFormat.class, Reading.class, NullWritable.class);
    MultipleOutputs.setCountersEnabled(job, true);
    FileOutputFormat.setOutputPath(job, new Path("out/OldApi"));
    FileOutputFormat.setOutputCompressorClass(job, GzipCodec.class);
    RunningJob running = JobClient.runJob(job);
    System.out.println("OldApi: " + running.getJobState() + ", " + running.getCounters()
        .findCounter("org.apache.hadoop.mapred.Task$Counter", "MAP_INPUT_RECORDS").getValue() + " records");
  }
}
