import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Partitioner;

public class ByLength implements Partitioner<Text, Text> {
  @Override
  public void configure(JobConf job) {}

  @Override
  public int getPartition(Text key, Text value, int partitions) {
    return key.getLength() % partitions;
  }
}
