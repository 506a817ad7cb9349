import java.io.IOException;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reporter;

public class Shout extends MapReduceBase implements Mapper<Object, Text, Text, Text> {
  @Override
  public void map(Object offset, Text line, OutputCollector<Text, Text> out, Reporter reporter) throws IOException {
    out.collect(new Text(line.toString().toUpperCase()), new Text("!"));
  }
}
