package howdah.client;

import static howdah.bridge.Value.object;

import howdah.fs.ChosenProperties;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.jar.JarFile;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobSubmissionFiles;
import org.apache.hadoop.security.Credentials;

/** Describes a job that Hadoop's client has written to a staging folder. src/hadoop/java makes a spec of that. */
final class JobSubmission {
  private JobSubmission() {}

  static Map<String, Object> describe(JobID id, Path folder, Credentials credentials) throws IOException {
    Configuration job = new JobConf(false);
    job.addResource(JobSubmissionFiles.getJobConfPath(folder));
    DataOutputBuffer serializedCredentials = new DataOutputBuffer();
    credentials.write(serializedCredentials);
    return object(
        "id", id.toString(),
        "folder", folder.toUri().getPath(),
        "properties", expandProperties(job),
        "rawProperties", listRawProperties(job),
        "chosenProperties", ChosenProperties.of(job),
        "hasNestedClassPath", hasNestedClassPath(new File(JobSubmissionFiles.getJobJar(folder).toUri().getPath())),
        "credentials", Arrays.copyOf(serializedCredentials.getData(), serializedCredentials.getLength()));
  }

  private static Map<String, String> listRawProperties(Configuration job) {
    Map<String, String> properties = new LinkedHashMap<>();
    job.forEach(property -> properties.put(property.getKey(), property.getValue()));
    return properties;
  }

  private static Map<String, String> expandProperties(Configuration job) {
    Map<String, String> properties = new LinkedHashMap<>();
    for (Map.Entry<String, String> property : job) {
      try {
        properties.put(property.getKey(), job.get(property.getKey()));
      } catch (IllegalStateException tooDeep) {
        // Hadoop fails on a value that refers to itself only if the job reads it.
        properties.put(property.getKey(), property.getValue());
      }
    }
    return properties;
  }

  /** Whether the job's jar has the folders lib or classes, which Hadoop puts on the tasks' class path. */
  private static boolean hasNestedClassPath(File jar) throws IOException {
    if (!jar.exists()) return false;
    try (JarFile file = new JarFile(jar)) {
      return file.stream().anyMatch(entry -> entry.getName().matches("lib/[^/]+\\.(jar|JAR)|classes/.+"));
    }
  }
}
