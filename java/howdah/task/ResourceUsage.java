package howdah.task;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapreduce.TaskCounter;

/** Measures an attempt's CPU time and memory on Linux. Hadoop's own way reads every process of the machine, twice. */
final class ResourceUsage {
  private static final Path STAT_FILE = Paths.get("/proc/self/stat");
  private static final Path STATUS_FILE = Paths.get("/proc/self/status");
  private static final boolean IS_AVAILABLE = Files.isReadable(STAT_FILE);
  private static final int MS_PER_CLOCK_TICK = 10;
  /** The position of utime among the fields after the command's name. stime, cutime and cstime follow it. */
  private static final int FIRST_TIME_FIELD = 11;

  private final long cpuMsAtStart;

  ResourceUsage() throws IOException {
    cpuMsAtStart = IS_AVAILABLE ? readCpuMs() : 0;
  }

  void addTo(Counters counters) throws IOException {
    if (!IS_AVAILABLE) return;
    counters.findCounter(TaskCounter.CPU_MILLISECONDS).setValue(readCpuMs() - cpuMsAtStart);
    for (String line : Files.readAllLines(STATUS_FILE, ISO_8859_1)) {
      if (line.startsWith("VmRSS:")) counters.findCounter(TaskCounter.PHYSICAL_MEMORY_BYTES).setValue(bytesIn(line));
      if (line.startsWith("VmSize:")) counters.findCounter(TaskCounter.VIRTUAL_MEMORY_BYTES).setValue(bytesIn(line));
    }
  }

  private static long readCpuMs() throws IOException {
    String stat = new String(Files.readAllBytes(STAT_FILE), ISO_8859_1);
    String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ");
    long ticks = 0;
    for (int field = FIRST_TIME_FIELD; field < FIRST_TIME_FIELD + 4; field++) {
      ticks += Long.parseLong(fields[field]);
    }
    return ticks * MS_PER_CLOCK_TICK;
  }

  /** A line is as in "VmRSS: 1024 kB". */
  private static long bytesIn(String line) {
    return Long.parseLong(line.split("\\s+")[1]) * 1024;
  }
}
