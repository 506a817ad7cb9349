import java.io.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.join.TupleWritable;

/** The job's own Writable inside Hadoop's containers, which store the names of classes and load them again. */
public class Tuples {
  public static class Wrap extends Mapper<Object, Text, Text, MapWritable> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      Reading reading = Reading.of(fields[0], Integer.parseInt(fields[1]));
      MapWritable map = new MapWritable();
      map.put(new Text("plain"), reading);
      map.put(new Text("object"), new ObjectWritable(reading));
      map.put(new Text("tuple"), new TupleWritable(new Writable[] {reading}));
      context.write(new Text(fields[0]), map);
    }
  }

  public static class Unwrap extends Reducer<Text, MapWritable, Text, Integer> {
    @Override
    protected void reduce(Text station, Iterable<MapWritable> maps, Context context)
        throws IOException, InterruptedException {
      int sum = 0;
      for (MapWritable map : maps) {
        sum += ((Reading) map.get(new Text("plain"))).value;
        sum += ((Reading) ((ObjectWritable) map.get(new Text("object"))).get()).value;
        sum += ((TupleWritable) map.get(new Text("tuple"))).size();
      }
      context.write(station, sum);
    }
  }

  static void run(Configuration conf) throws Exception {
    Job job = Scenarios.newJob(conf, "Tuples", "readings");
    job.setMapperClass(Wrap.class);
    job.setMapOutputKeyClass(Text.class);
    job.setMapOutputValueClass(MapWritable.class);
    job.setReducerClass(Unwrap.class);
    job.setNumReduceTasks(3);
    Scenarios.finish(job);
  }
}
