package howdah.counters;

import howdah.bridge.Value;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.CounterGroup;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.JobCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.counters.AbstractCounters;
import org.apache.hadoop.mapreduce.counters.CounterGroupBase;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter;
import org.apache.hadoop.mapreduce.util.ResourceBundles;

/**
 * Converts between Hadoop's counters and Howdah's lists of [group, name, value]. Howdah knows Hadoop's own counters by
 * their display names, such as "Map input records", and a job's counters by the names that the job gave them.
 */
public final class CounterLists {
  private static final String FILE_SYSTEM_GROUP = "File System Counters";
  private static final Map<List<String>, Enum<?>> BUILT_IN_BY_DISPLAY_NAME = new HashMap<>();
  private static final Map<List<String>, List<String>> DISPLAY_NAME_BY_NAME = new HashMap<>();

  static {
    List<Enum<?>[]> groups = Arrays.asList(TaskCounter.values(), JobCounter.values(), FileSystemCounter.values(),
        FileInputFormatCounter.values(), FileOutputFormatCounter.values());
    for (Enum<?>[] keys : groups) {
      String group = keys[0].getDeclaringClass().getName();
      String groupDisplayName = ResourceBundles.getCounterGroupName(group, group).trim();
      for (Enum<?> key : keys) {
        String displayName = ResourceBundles.getCounterName(group, key.name(), key.name());
        BUILT_IN_BY_DISPLAY_NAME.put(Arrays.asList(groupDisplayName, displayName), key);
        DISPLAY_NAME_BY_NAME.put(Arrays.asList(group, key.name()), Arrays.asList(groupDisplayName, displayName));
      }
    }
  }

  private CounterLists() {}

  public static List<List<String>> toList(AbstractCounters<? extends Counter, ?> counters) {
    List<List<String>> list = new ArrayList<>();
    for (CounterGroupBase<? extends Counter> group : counters) {
      for (Counter counter : group) {
        List<String> name = nameInHowdah(group.getName(), counter);
        list.add(Arrays.asList(name.get(0), name.get(1), Long.toString(counter.getValue())));
      }
    }
    return list;
  }

  public static Counters fromList(Value list) {
    Counters counters = new Counters();
    for (Value item : list.asList()) {
      String[] fields = item.asStrings();
      findCounter(counters, fields[0], fields[1]).increment(Long.parseLong(fields[2]));
    }
    return counters;
  }

  private static List<String> nameInHowdah(String group, Counter counter) {
    if (group.equals(FileSystemCounter.class.getName())) {
      return Arrays.asList(FILE_SYSTEM_GROUP, counter.getDisplayName());
    }
    List<String> name = Arrays.asList(group, counter.getName());
    return DISPLAY_NAME_BY_NAME.getOrDefault(name, name);
  }

  private static Counter findCounter(Counters counters, String group, String name) {
    // A file system's counter is displayed as in "FILE: Number of bytes read".
    String[] schemeAndName = group.equals(FILE_SYSTEM_GROUP) ? name.split(": ", 2) : new String[] {name};
    Enum<?> key = BUILT_IN_BY_DISPLAY_NAME.get(Arrays.asList(group, schemeAndName[schemeAndName.length - 1]));
    if (key instanceof FileSystemCounter) {
      return counters.findCounter(schemeAndName[0], (FileSystemCounter) key);
    }
    if (key != null) {
      return counters.findCounter(key);
    }
    // Howdah has a few counters of its own in Hadoop's groups. Under the group's display name they are ordinary ones.
    CounterGroup ordinaryGroup = counters.getGroup(group);
    return ordinaryGroup.findCounter(name);
  }
}
