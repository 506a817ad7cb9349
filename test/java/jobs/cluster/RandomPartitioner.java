import java.util.Random;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Partitioner;

/** Makes a map that runs again write different output. */
public class RandomPartitioner extends Partitioner<Text, Text> {
  private final Random random = new Random();

  @Override
  public int getPartition(Text key, Text value, int partitions) {
    return random.nextInt(partitions);
  }
}
