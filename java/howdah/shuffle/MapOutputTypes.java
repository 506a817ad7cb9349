package howdah.shuffle;

import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.mapred.JobConf;

/** The classes of the keys and values that a job's maps emit, and their serializers. */
final class MapOutputTypes<K, V> {
  private final Class<K> keyClass;
  private final Class<V> valueClass;
  private final SerializationFactory serializations;

  @SuppressWarnings("unchecked")
  MapOutputTypes(JobConf job) {
    keyClass = (Class<K>) job.getMapOutputKeyClass();
    valueClass = (Class<V>) job.getMapOutputValueClass();
    serializations = new SerializationFactory(job);
  }

  /** A record of another class would be read back as garbage. People search for Hadoop's message, so it is kept. */
  void check(K key, V value) throws IOException {
    if (key.getClass() != keyClass) throw mismatch("key", keyClass, key);
    if (value.getClass() != valueClass) throw mismatch("value", valueClass, value);
  }

  Serializer<K> openKeySerializer(OutputStream out) throws IOException {
    return openSerializer(keyClass, out);
  }

  Serializer<V> openValueSerializer(OutputStream out) throws IOException {
    return openSerializer(valueClass, out);
  }

  private <T> Serializer<T> openSerializer(Class<T> type, OutputStream out) throws IOException {
    Serializer<T> serializer = serializations.getSerializer(type);
    if (serializer == null) {
      throw new IOException("No serialization in io.serializations accepts the map output class " + type.getName());
    }
    serializer.open(out);
    return serializer;
  }

  private static IOException mismatch(String part, Class<?> expected, Object found) {
    return new IOException("Type mismatch in " + part + " from map: expected " + expected.getName() + ", received "
        + found.getClass().getName());
  }
}
