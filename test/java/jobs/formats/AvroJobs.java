import java.io.IOException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.mapred.AvroCollector;
import org.apache.avro.mapred.AvroKey;
import org.apache.avro.mapred.AvroMapper;
import org.apache.avro.mapred.AvroReducer;
import org.apache.avro.mapred.Pair;
import org.apache.avro.mapreduce.AvroJob;
import org.apache.avro.mapreduce.AvroKeyOutputFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;

/** Jobs with Avro keys in the shuffle, one for each of Hadoop's APIs. */
public class AvroJobs {
  /** The descending field makes Avro's order differ from that of the serialized bytes. */
  static final Schema SALE = SchemaBuilder.record("Sale").fields()
      .requiredString("shop")
      .name("amount").orderDescending().type().longType().noDefault()
      .endRecord();
  static final Schema TOTAL = Pair.getPairSchema(Schema.create(Schema.Type.STRING), Schema.create(Schema.Type.LONG));

  public static class ParseSale extends Mapper<LongWritable, Text, AvroKey<GenericRecord>, NullWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      GenericRecord sale =
          new GenericRecordBuilder(SALE).set("shop", fields[0]).set("amount", Long.parseLong(fields[1])).build();
      context.write(new AvroKey<>(sale), NullWritable.get());
    }
  }

  public static class ByShop extends AvroMapper<GenericRecord, Pair<CharSequence, Long>> {
    @Override
    public void map(GenericRecord sale, AvroCollector<Pair<CharSequence, Long>> out, Reporter reporter)
        throws IOException {
      out.collect(new Pair<CharSequence, Long>((CharSequence) sale.get("shop"), (Long) sale.get("amount")));
    }
  }

  public static class Sum extends AvroReducer<CharSequence, Long, Pair<CharSequence, Long>> {
    @Override
    public void reduce(CharSequence shop, Iterable<Long> amounts, AvroCollector<Pair<CharSequence, Long>> out,
        Reporter reporter) throws IOException {
      long total = 0;
      for (long amount : amounts) total += amount;
      out.collect(new Pair<CharSequence, Long>(shop, Long.valueOf(total)));
    }
  }

  static Job sortText(Configuration conf) throws IOException {
    Job job = Job.getInstance(conf);
    job.setMapperClass(ParseSale.class);
    AvroJob.setMapOutputKeySchema(job, SALE);
    job.setMapOutputValueClass(NullWritable.class);
    AvroJob.setOutputKeySchema(job, SALE);
    job.setOutputFormatClass(AvroKeyOutputFormat.class);
    return job;
  }

  static Job sumByShop(Configuration conf) throws IOException {
    JobConf job = new JobConf(conf);
    org.apache.avro.mapred.AvroJob.setInputSchema(job, SALE);
    org.apache.avro.mapred.AvroJob.setOutputSchema(job, TOTAL);
    org.apache.avro.mapred.AvroJob.setOutputCodec(job, "snappy");
    org.apache.avro.mapred.AvroJob.setMapperClass(job, ByShop.class);
    org.apache.avro.mapred.AvroJob.setCombinerClass(job, Sum.class);
    org.apache.avro.mapred.AvroJob.setReducerClass(job, Sum.class);
    return Job.getInstance(job);
  }
}
