package howdah.task;

import howdah.bridge.Value;
import howdah.fs.ShippedPaths;
import howdah.shuffle.MapOutputLocator;
import howdah.shuffle.MapOutputSorter;
import howdah.shuffle.ReduceInput;
import howdah.shuffle.RunFolder;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.counters.Limits;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/** Builds the configuration that an attempt sees. */
final class TaskConfiguration {
  /** The job's properties, without expansion. Parsing job.xml takes longer than a small task, so it is done once. */
  private static Map<String, String> jobProperties;

  private TaskConfiguration() {}

  static JobConf load(Value task) throws IOException {
    if (jobProperties == null) jobProperties = readJobFile(task.get("jobFile").asString());
    JobConf job = new JobConf(false);
    jobProperties.forEach(job::set);
    task.get("properties").asStringMap().forEach(job::set);
    job.set(MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, MapOutputSorter.class.getName());
    job.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, ReduceInput.class.getName());
    job.set(MRConfig.TASK_LOCAL_OUTPUT_CLASS, MapOutputLocator.class.getName());
    job.set(RunFolder.PATH_PROPERTY, task.get("runFolder").asString());

    ShippedPaths.set(task.get("shippedPaths").asStringMap());
    Limits.init(job);
    UserGroupInformation.setConfiguration(job);
    Credentials credentials = new Credentials();
    credentials.readFields(new DataInputStream(new ByteArrayInputStream(task.get("credentials").asBytes())));
    job.setCredentials(credentials);
    UserGroupInformation.getCurrentUser().addCredentials(credentials);
    return job;
  }

  private static Map<String, String> readJobFile(String path) {
    Configuration file = new JobConf(false);
    file.addResource(new Path(new File(path).toURI()));
    Map<String, String> properties = new LinkedHashMap<>();
    for (Map.Entry<String, String> property : file) {
      properties.put(property.getKey(), property.getValue());
    }
    return properties;
  }
}
