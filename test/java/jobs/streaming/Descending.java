import org.apache.hadoop.io.Text;

public class Descending extends Text.Comparator {
  @Override
  public int compare(byte[] a, int aStart, int aLength, byte[] b, int bStart, int bLength) {
    return super.compare(b, bStart, bLength, a, aStart, aLength);
  }
}
