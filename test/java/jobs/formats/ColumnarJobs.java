import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.orc.OrcConf;
import org.apache.orc.TypeDescription;
import org.apache.orc.mapred.OrcKey;
import org.apache.orc.mapred.OrcStruct;
import org.apache.orc.mapreduce.OrcInputFormat;
import org.apache.orc.mapreduce.OrcOutputFormat;
import org.apache.parquet.example.data.Group;
import org.apache.parquet.example.data.simple.SimpleGroup;
import org.apache.parquet.hadoop.example.ExampleInputFormat;
import org.apache.parquet.hadoop.example.ExampleOutputFormat;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.MessageTypeParser;

/** Jobs that take sales from text to ORC, from ORC to Parquet, and from Parquet to totals. */
public class ColumnarJobs {
  static final String ORC_SALE = "struct<shop:string,amount:bigint>";
  static final MessageType PARQUET_SALE =
      MessageTypeParser.parseMessageType("message Sale { required binary shop (UTF8); required int64 amount; }");

  public static class ParseSale extends Mapper<LongWritable, Text, OrcKey, NullWritable> {
    private final OrcStruct sale = new OrcStruct(TypeDescription.fromString(ORC_SALE));

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      sale.setAllFields(new Text(fields[0]), new LongWritable(Long.parseLong(fields[1])));
      context.write(new OrcKey(sale), NullWritable.get());
    }
  }

  public static class WriteOrc extends Reducer<OrcKey, NullWritable, NullWritable, OrcStruct> {
    @Override
    protected void reduce(OrcKey sale, Iterable<NullWritable> copies, Context context)
        throws IOException, InterruptedException {
      for (NullWritable copy : copies) context.write(copy, (OrcStruct) sale.key);
    }
  }

  public static class OrcToParquet extends Mapper<NullWritable, OrcStruct, Void, Group> {
    @Override
    protected void map(NullWritable none, OrcStruct sale, Context context) throws IOException, InterruptedException {
      long amount = ((LongWritable) sale.getFieldValue("amount")).get();
      String shop = sale.getFieldValue("shop").toString();
      context.write(null, new SimpleGroup(PARQUET_SALE).append("shop", shop).append("amount", amount));
    }
  }

  public static class ByShop extends Mapper<Void, Group, Text, LongWritable> {
    @Override
    protected void map(Void none, Group sale, Context context) throws IOException, InterruptedException {
      context.write(new Text(sale.getString("shop", 0)), new LongWritable(sale.getLong("amount", 0)));
    }
  }

  static Job textToOrc(Configuration conf) throws IOException {
    Job job = Job.getInstance(conf);
    OrcConf.MAPRED_SHUFFLE_KEY_SCHEMA.setString(job.getConfiguration(), ORC_SALE);
    OrcConf.MAPRED_OUTPUT_SCHEMA.setString(job.getConfiguration(), ORC_SALE);
    job.setMapperClass(ParseSale.class);
    job.setMapOutputKeyClass(OrcKey.class);
    job.setMapOutputValueClass(NullWritable.class);
    job.setReducerClass(WriteOrc.class);
    job.setNumReduceTasks(3);
    job.setOutputFormatClass(OrcOutputFormat.class);
    return job;
  }

  /** Zstandard is a native library in one of the job's jars, which every attempt must be able to load. */
  static Job orcToParquet(Configuration conf) throws IOException {
    Job job = Job.getInstance(conf);
    job.setInputFormatClass(OrcInputFormat.class);
    job.setMapperClass(OrcToParquet.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(ExampleOutputFormat.class);
    ExampleOutputFormat.setSchema(job, PARQUET_SALE);
    ExampleOutputFormat.setCompression(job, CompressionCodecName.ZSTD);
    return job;
  }

  static Job sumParquet(Configuration conf) throws IOException {
    Job job = Job.getInstance(conf);
    job.setInputFormatClass(ExampleInputFormat.class);
    job.setMapperClass(ByShop.class);
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    return job;
  }
}
