import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.mapred.FsInput;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Runs the jobs for `avro` or for `columnar` on the folder `sales`. Avro's results are printed as JSON lines. */
public class Formats extends Configured implements Tool {
  public static void main(String[] words) throws Exception {
    System.exit(ToolRunner.run(new Formats(), words));
  }

  @Override
  public int run(String[] words) throws Exception {
    if (words[0].equals("avro")) {
      runJob(AvroJobs.sortText(getConf()), "sales", "sorted");
      runJob(AvroJobs.sumByShop(getConf()), "sorted", "totals");
      printAvro("sorted/part-r-00000.avro");
      printAvro("totals/part-00000.avro");
    } else {
      runJob(ColumnarJobs.textToOrc(getConf()), "sales", "orc");
      runJob(ColumnarJobs.orcToParquet(getConf()), "orc", "parquet");
      runJob(ColumnarJobs.sumParquet(getConf()), "parquet", "totals");
    }
    return 0;
  }

  private static void runJob(Job job, String input, String output) throws Exception {
    job.setJarByClass(Formats.class);
    FileInputFormat.addInputPath(job, new Path(input));
    FileOutputFormat.setOutputPath(job, new Path(output));
    if (!job.waitForCompletion(true)) throw new IllegalStateException("The job for " + output + " failed.");
  }

  private void printAvro(String file) throws Exception {
    try (DataFileReader<GenericRecord> records =
        new DataFileReader<>(new FsInput(new Path(file), getConf()), new GenericDatumReader<GenericRecord>())) {
      records.forEach(System.out::println);
    }
  }
}
