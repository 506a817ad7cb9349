import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.chain.*;
import org.apache.hadoop.mapreduce.lib.map.*;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.TotalOrderPartitioner;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;

/** Chained mappers around a reducer, a total order, and a combiner that changes its keys without changing their order. */
public class Chains {
  public static class Upper extends Mapper<Text, IntWritable, Text, IntWritable> {
    @Override
    protected void map(Text word, IntWritable count, Context context) throws IOException, InterruptedException {
      context.write(new Text(word.toString().toUpperCase()), count);
    }
  }

  public static class Shorten extends IntSumReducer<Text> {
    @Override
    public void reduce(Text word, Iterable<IntWritable> counts, Context context)
        throws IOException, InterruptedException {
      super.reduce(new Text(word.toString().substring(0, Math.min(2, word.getLength()))), counts, context);
    }
  }

  static void run(Configuration conf) throws Exception {
    Path splitPoints = new Path("split-points");
    try (SequenceFile.Writer writer = SequenceFile.createWriter(conf, SequenceFile.Writer.file(splitPoints),
        SequenceFile.Writer.keyClass(Text.class), SequenceFile.Writer.valueClass(NullWritable.class))) {
      writer.append(new Text("C"), NullWritable.get());
      writer.append(new Text("E"), NullWritable.get());
    }
    TotalOrderPartitioner.setPartitionFile(conf, splitPoints);
    Job job = Scenarios.newJob(conf, "Chains", "words");
    Class<Text> text = Text.class;
    Class<IntWritable> number = IntWritable.class;
    ChainMapper.addMapper(job, TokenCounterMapper.class, Object.class, text, text, number, new Configuration(false));
    ChainMapper.addMapper(job, Upper.class, text, number, text, number, new Configuration(false));
    job.setCombinerClass(Shorten.class);
    job.setPartitionerClass(TotalOrderPartitioner.class);
    job.setNumReduceTasks(3);
    ChainReducer.setReducer(job, IntSumReducer.class, text, number, text, number, new Configuration(false));
    ChainReducer.addMapper(job, InverseMapper.class, text, number, number, text, new Configuration(false));
    job.setOutputKeyClass(number);
    job.setOutputValueClass(text);
    job.setOutputFormatClass(SequenceFileOutputFormat.class);
    Scenarios.finish(job);
  }
}
