import java.io.*;
import org.apache.hadoop.io.*;

/** A key with no raw comparator. It sorts by station, and then from the highest value down. */
public class Reading implements WritableComparable<Reading> {
  String station = "";
  int value;

  static Reading of(String station, int value) {
    Reading reading = new Reading();
    reading.station = station;
    reading.value = value;
    return reading;
  }

  @Override
  public void write(DataOutput out) throws IOException {
    out.writeUTF(station);
    WritableUtils.writeVInt(out, value);
  }

  @Override
  public void readFields(DataInput in) throws IOException {
    station = in.readUTF();
    value = WritableUtils.readVInt(in);
  }

  @Override
  public int compareTo(Reading other) {
    return station.equals(other.station) ? Integer.compare(other.value, value) : station.compareTo(other.station);
  }

  @Override
  public int hashCode() {
    return station.hashCode();
  }

  @Override
  public String toString() {
    return station + "=" + value;
  }

  public static class ByStation extends WritableComparator {
    public ByStation() {
      super(Reading.class, true);
    }

    @Override
    public int compare(WritableComparable a, WritableComparable b) {
      return ((Reading) a).station.compareTo(((Reading) b).station);
    }
  }
}
