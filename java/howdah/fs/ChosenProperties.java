package howdah.fs;

import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;

/** Tells the properties that a site or a job has set from Hadoop's defaults, which Howdah's stores do not share. */
public final class ChosenProperties {
  private ChosenProperties() {}

  /** Returns the properties that are not defaults, without expanding the references in them. */
  public static Map<String, String> of(Configuration conf) {
    Map<String, String> chosen = new LinkedHashMap<>();
    for (Map.Entry<String, String> property : conf) {
      String[] sources = conf.getPropertySources(property.getKey());
      boolean isDefault = sources != null && sources.length > 0 && sources[0].matches("[a-z-]+-default\\.xml");
      if (!isDefault) chosen.put(property.getKey(), property.getValue());
    }
    return chosen;
  }
}
