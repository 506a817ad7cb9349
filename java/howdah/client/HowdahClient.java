package howdah.client;

import howdah.bridge.Bridge;
import howdah.bridge.Value;
import howdah.counters.CounterLists;
import howdah.fs.DefaultRoot;
import howdah.fs.ShippedPaths;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.ProtocolSignature;
import org.apache.hadoop.mapreduce.Cluster.JobTrackerStatus;
import org.apache.hadoop.mapreduce.ClusterMetrics;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.QueueAclsInfo;
import org.apache.hadoop.mapreduce.QueueInfo;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskTrackerInfo;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.security.token.delegation.DelegationTokenIdentifier;
import org.apache.hadoop.mapreduce.v2.LogParams;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.authorize.AccessControlList;
import org.apache.hadoop.security.token.Token;

/**
 * Passes the calls of Hadoop's client over the bridge. src/hadoop/commands/java-client/client-calls.ts answers them.
 */
final class HowdahClient implements ClientProtocol {
  private final Configuration conf;

  HowdahClient(Configuration conf) throws IOException {
    this.conf = conf;
    Bridge.call("openClient");
  }

  @Override
  public JobID getNewJobID() throws IOException {
    return JobID.forName(Bridge.call("reserveJobId").asString());
  }

  @Override
  public JobStatus submitJob(JobID job, String folder, Credentials credentials) throws IOException {
    return Reports.toJobStatus(Bridge.call("submitJob", JobSubmission.describe(job, new Path(folder), credentials)));
  }

  @Override
  public JobStatus getJobStatus(JobID job) throws IOException {
    Value status = Bridge.call("getJobStatus", job.toString());
    return status.isNull() ? null : Reports.toJobStatus(status);
  }

  @Override
  public JobStatus[] getAllJobs() throws IOException {
    return callForList("listJobs").map(Reports::toJobStatus).toArray(JobStatus[]::new);
  }

  @Override
  public Counters getJobCounters(JobID job) throws IOException {
    return CounterLists.fromList(Bridge.call("getJobCounters", job.toString()));
  }

  @Override
  public TaskCompletionEvent[] getTaskCompletionEvents(JobID job, int from, int limit) throws IOException {
    Stream<Value> events = callForList("getCompletionEvents", job.toString(), from, limit);
    return events.map(Reports::toCompletionEvent).toArray(TaskCompletionEvent[]::new);
  }

  @Override
  public TaskReport[] getTaskReports(JobID job, TaskType type) throws IOException {
    Stream<Value> tasks = callForList("getTaskReports", job.toString(), type.name());
    return tasks.map(Reports::toTaskReport).toArray(TaskReport[]::new);
  }

  @Override
  public String[] getTaskDiagnostics(TaskAttemptID attempt) throws IOException {
    return Bridge.call("getTaskDiagnostics", attempt.toString()).asStrings();
  }

  @Override
  public void killJob(JobID job) throws IOException {
    Bridge.call("killJob", job.toString());
  }

  @Override
  public boolean killTask(TaskAttemptID attempt, boolean countsAsFailure) throws IOException {
    return Bridge.call("killAttempt", attempt.toString(), countsAsFailure).asBoolean();
  }

  @Override
  public void setJobPriority(JobID job, String priority) throws IOException {
    Bridge.call("setJobPriority", job.toString(), priority);
  }

  @Override
  public ClusterMetrics getClusterMetrics() throws IOException {
    Value cluster = Bridge.call("describeCluster");
    int running = cluster.get("runningTasks").asInt();
    int slots = cluster.get("slots").asInt();
    int active = cluster.get("activeWorkers").asList().size();
    int blocked = cluster.get("blockedWorkers").asList().size();
    return new ClusterMetrics(running, 0, running, 0, 0, 0, slots, slots, 0, active, blocked, 0);
  }

  @Override
  public TaskTrackerInfo[] getActiveTrackers() throws IOException {
    return listWorkers("activeWorkers");
  }

  @Override
  public TaskTrackerInfo[] getBlacklistedTrackers() throws IOException {
    return listWorkers("blockedWorkers");
  }

  @Override
  public QueueInfo[] getQueues() throws IOException {
    return callForList("listQueues").map(Reports::toQueueInfo).toArray(QueueInfo[]::new);
  }

  @Override
  public QueueInfo getQueue(String name) throws IOException {
    return Arrays.stream(getQueues()).filter(queue -> queue.getQueueName().equals(name)).findFirst().orElse(null);
  }

  @Override
  public QueueInfo[] getRootQueues() throws IOException {
    return getQueues();
  }

  /** Howdah's queues are not nested. */
  @Override
  public QueueInfo[] getChildQueues(String name) {
    return new QueueInfo[0];
  }

  @Override
  public QueueAclsInfo[] getQueueAclsForCurrentUser() throws IOException {
    return callForList("listQueues")
        .map(queue -> new QueueAclsInfo(queue.get("name").asString(), queue.get("allowedOperations").asStrings()))
        .toArray(QueueAclsInfo[]::new);
  }

  /** Hadoop only copies this into the job's properties. The tracker enforces the real ACL. */
  @Override
  public AccessControlList getQueueAdmins(String queue) {
    return new AccessControlList("*");
  }

  @Override
  public String getStagingAreaDir() throws IOException {
    DefaultRoot.checkIsNotBypassed(conf);
    File folder = new File(Bridge.call("getStagingFolder").asString());
    // Hadoop names the files that it copies here without a scheme, and then looks for them on the default file system.
    ShippedPaths.set(Collections.singletonMap(folder.getParent(), folder.getParent()));
    return new Path(folder.toURI()).toString();
  }

  /** Hadoop stages a job's files on the file system of this folder. */
  @Override
  public String getSystemDir() throws IOException {
    return getStagingAreaDir();
  }

  @Override
  public String getJobHistoryDir() throws IOException {
    return getStagingAreaDir();
  }

  @Override
  public String getFilesystemName() {
    return FileSystem.getDefaultUri(conf).toString();
  }

  @Override
  public JobTrackerStatus getJobTrackerStatus() {
    return JobTrackerStatus.RUNNING;
  }

  @Override
  public long getTaskTrackerExpiryInterval() {
    return 0;
  }

  @Override
  public LogParams getLogFileParams(JobID job, TaskAttemptID attempt) throws IOException {
    throw new IOException("Howdah keeps logs on its tracker. Read them with `yarn logs` or `howdah job logs`.");
  }

  /** Hadoop also returns null where security is off. Users authenticate to Howdah with its own tokens. */
  @Override
  public Token<DelegationTokenIdentifier> getDelegationToken(Text renewer) {
    return null;
  }

  @Override
  public long renewDelegationToken(Token<DelegationTokenIdentifier> token) throws IOException {
    throw new IOException("Howdah issues no delegation tokens.");
  }

  @Override
  public void cancelDelegationToken(Token<DelegationTokenIdentifier> token) throws IOException {
    throw new IOException("Howdah issues no delegation tokens.");
  }

  @Override
  public long getProtocolVersion(String protocol, long clientVersion) {
    return versionID;
  }

  @Override
  public ProtocolSignature getProtocolSignature(String protocol, long clientVersion, int methodsHash) {
    return new ProtocolSignature(versionID, null);
  }

  private static TaskTrackerInfo[] listWorkers(String group) throws IOException {
    String[] names = Bridge.call("describeCluster").get(group).asStrings();
    return Arrays.stream(names).map(TaskTrackerInfo::new).toArray(TaskTrackerInfo[]::new);
  }

  private static Stream<Value> callForList(String method, Object... arguments) throws IOException {
    return Bridge.call(method, arguments).asList().stream();
  }
}
