package howdah.bridge;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A value that came over the bridge: null, a boolean, a number, a string, bytes, a list or an object. */
public final class Value {
  private final Object content;

  Value(Object content) {
    this.content = content;
  }

  /** Builds an object to send, from alternating names and values. */
  public static Map<String, Object> object(Object... namesAndValues) {
    Map<String, Object> fields = new LinkedHashMap<>();
    for (int index = 0; index < namesAndValues.length; index += 2) {
      fields.put((String) namesAndValues[index], namesAndValues[index + 1]);
    }
    return fields;
  }

  public boolean isNull() {
    return content == null;
  }

  /** Returns an object's field. A missing field is a null value. */
  public Value get(String name) {
    return new Value(((Map<?, ?>) content).get(name));
  }

  public boolean asBoolean() {
    return (Boolean) content;
  }

  public double asDouble() {
    return (Double) content;
  }

  public long asLong() {
    return (long) asDouble();
  }

  public int asInt() {
    return Math.toIntExact(asLong());
  }

  public String asString() {
    return (String) content;
  }

  public byte[] asBytes() {
    return (byte[]) content;
  }

  public List<Value> asList() {
    List<Value> items = new ArrayList<>();
    for (Object item : (List<?>) content) {
      items.add(new Value(item));
    }
    return items;
  }

  public String[] asStrings() {
    return asList().stream().map(Value::asString).toArray(String[]::new);
  }

  public Map<String, String> asStringMap() {
    Map<String, String> fields = new LinkedHashMap<>();
    ((Map<?, ?>) content).forEach((name, value) -> fields.put((String) name, (String) value));
    return fields;
  }
}
