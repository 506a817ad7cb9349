package howdah.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The encoding of values on the bridge, which src/jvm/value-codec.ts describes. */
final class ValueCodec {
  private ValueCodec() {}

  static void write(DataOutputStream out, Object value) throws IOException {
    if (value == null) {
      out.write('n');
    } else if (value instanceof Boolean) {
      out.write((Boolean) value ? 't' : 'f');
    } else if (value instanceof Number) {
      out.write('d');
      out.writeDouble(((Number) value).doubleValue());
    } else if (value instanceof String) {
      writeBytes(out, 's', ((String) value).getBytes(UTF_8));
    } else if (value instanceof byte[]) {
      writeBytes(out, 'b', (byte[]) value);
    } else if (value instanceof List) {
      out.write('l');
      out.writeInt(((List<?>) value).size());
      for (Object item : (List<?>) value) {
        write(out, item);
      }
    } else {
      out.write('o');
      out.writeInt(((Map<?, ?>) value).size());
      for (Map.Entry<?, ?> field : ((Map<?, ?>) value).entrySet()) {
        write(out, field.getKey());
        write(out, field.getValue());
      }
    }
  }

  static Object read(DataInputStream in) throws IOException {
    int tag = in.readUnsignedByte();
    switch (tag) {
      case 'n':
        return null;
      case 't':
        return true;
      case 'f':
        return false;
      case 'd':
        return in.readDouble();
      case 's':
        return new String(readBytes(in), UTF_8);
      case 'b':
        return readBytes(in);
      case 'l':
        return readList(in);
      case 'o':
        return readObject(in);
      default:
        throw new IOException("Howdah sent a value with the unknown tag " + tag + ".");
    }
  }

  private static void writeBytes(DataOutputStream out, char tag, byte[] bytes) throws IOException {
    out.write(tag);
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  private static byte[] readBytes(DataInputStream in) throws IOException {
    byte[] bytes = new byte[in.readInt()];
    in.readFully(bytes);
    return bytes;
  }

  private static List<Object> readList(DataInputStream in) throws IOException {
    List<Object> items = new ArrayList<>();
    for (int left = in.readInt(); left > 0; left--) {
      items.add(read(in));
    }
    return items;
  }

  private static Map<Object, Object> readObject(DataInputStream in) throws IOException {
    Map<Object, Object> fields = new LinkedHashMap<>();
    for (int left = in.readInt(); left > 0; left--) {
      Object name = read(in);
      fields.put(name, read(in));
    }
    return fields;
  }
}
