package howdah.shuffle;

import java.io.IOException;
import org.apache.hadoop.io.serializer.Serializer;

/** One record of a map's output at a time, as bytes: the key from offset 0, and then the value. */
final class SerializedRecord<K, V> {
  byte[] bytes;
  int keyLength;
  int valueLength;
  private final ByteArena arena = new ByteArena(0);
  private final Serializer<K> keySerializer;
  private final Serializer<V> valueSerializer;

  SerializedRecord(MapOutputTypes<K, V> types) throws IOException {
    keySerializer = types.openKeySerializer(arena.stream);
    valueSerializer = types.openValueSerializer(arena.stream);
  }

  void set(K key, V value) throws IOException {
    arena.size = 0;
    keySerializer.serialize(key);
    keyLength = arena.size;
    valueSerializer.serialize(value);
    valueLength = arena.size - keyLength;
    bytes = arena.bytes;
  }

  int length() {
    return keyLength + valueLength;
  }
}
