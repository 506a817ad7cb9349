import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.*;
import org.apache.hadoop.mapreduce.lib.map.MultithreadedMapper;
import org.apache.hadoop.mapreduce.lib.output.*;

/** The `mapreduce` API: a secondary sort over several inputs, values that are read twice, and several lazy outputs. */
public class NewApi {
  enum Seen { READINGS, WORDS, NEVER, BEYOND_DOUBLES }

  public static class FromReadings extends Mapper<Text, Text, Reading, IntWritable> {
    @Override
    protected void map(Text station, Text text, Context context) throws IOException, InterruptedException {
      int value = Integer.parseInt(text.toString());
      context.write(Reading.of(station.toString(), value), new IntWritable(value));
      context.getCounter(Seen.READINGS).increment(1);
      context.getCounter(Seen.NEVER);
      context.getCounter("Odd (names), [with] \\ = marks", "down: by one").increment(-1);
    }
  }

  public static class FromWords extends Mapper<Object, Text, Reading, IntWritable> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      for (String word : line.toString().split(" ")) {
        context.write(Reading.of(word.substring(0, 1), word.length()), new IntWritable(word.length()));
        context.getCounter(Seen.WORDS).increment(1);
      }
    }
  }

  public static class TwoPasses extends Reducer<Reading, IntWritable, Text, Text> {
    private MultipleOutputs<Text, Text> outputs;

    @Override
    protected void setup(Context context) {
      outputs = new MultipleOutputs<>(context);
      context.getCounter(Seen.BEYOND_DOUBLES).increment((1L << 55) + 1);
    }

    @Override
    protected void reduce(Reading key, Iterable<IntWritable> iterable, Context context)
        throws IOException, InterruptedException {
      MarkableIterator<IntWritable> values = new MarkableIterator<>(iterable.iterator());
      values.mark();
      List<Integer> firstPass = new ArrayList<>();
      while (values.hasNext()) {
        firstPass.add(values.next().get());
        if (key.value != firstPass.get(firstPass.size() - 1)) throw new IOException("The key must follow the values.");
      }
      values.reset();
      List<Integer> secondPass = new ArrayList<>();
      while (values.hasNext()) secondPass.add(values.next().get());
      Text summary = new Text(firstPass.size() + " " + firstPass.hashCode() + " " + firstPass.equals(secondPass));
      outputs.write("summary", new Text(key.station), summary, "length=" + key.station.length() + "/stations");
      if (key.station.equals("oslo")) context.write(new Text(key.station), new Text(firstPass.toString()));
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      outputs.close();
    }
  }

  static void run(Configuration conf) throws Exception {
    // The values that are read twice then overflow to a file.
    conf.setInt("mapreduce.reduce.markreset.buffer.size", 200);
    Job job = Scenarios.newJob(conf, "NewApi", null);
    MultipleInputs.addInputPath(job, new Path("readings"), KeyValueTextInputFormat.class, FromReadings.class);
    MultipleInputs.addInputPath(job, new Path("words"), TextInputFormat.class, MultithreadedMapper.class);
    MultithreadedMapper.setMapperClass(job, FromWords.class);
    job.setMapOutputKeyClass(Reading.class);
    job.setMapOutputValueClass(IntWritable.class);
    job.setGroupingComparatorClass(Reading.ByStation.class);
    job.setReducerClass(TwoPasses.class);
    job.setNumReduceTasks(4);
    job.setOutputKeyClass(Text.class);
    LazyOutputFormat.setOutputFormatClass(job, TextOutputFormat.class);
    MultipleOutputs.addNamedOutput(job, "summary", TextOutputFormat.class, Text.class, Text.class);
    Scenarios.finish(job);
    System.out.println("NewApi: " + job.getCounters().findCounter(Seen.BEYOND_DOUBLES).getValue());
  }
}
