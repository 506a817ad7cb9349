package howdah.shuffle;

import howdah.bridge.Bridge;
import howdah.bridge.Value;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;

/**
 * Takes the place of Hadoop's shuffle in a reduce. The runner fetches the maps' segments, and this class merges them.
 */
public final class ReduceInput<K, V> implements ShuffleConsumerPlugin<K, V> {
  private Context<K, V> context;

  /** Hadoop creates the plugin by reflection. */
  public ReduceInput() {}

  @Override
  public void init(Context<K, V> context) {
    this.context = context;
  }

  @Override
  public RawKeyValueIterator run() throws IOException {
    List<Segment> segments = new ArrayList<>();
    for (Value fetched : Bridge.call("collectSegments").asList()) {
      Segment segment = new Segment(fetched.get("path").asString(), fetched.get("offset").asLong(),
          fetched.get("bytes").asLong(), fetched.get("bufferBytes").asInt(), (int) fetched.get("checksum").asLong(),
          fetched.get("map").asString());
      segments.add(segment);
      context.getReduceShuffleBytes().increment(segment.bytes);
    }
    context.getShuffledMapsCounter().increment(segments.size());
    context.getMergedMapOutputsCounter().increment(segments.size());
    context.getCopyPhase().complete();
    return new HadoopRecordIterator(new RunFolder(context.getJobConf(), context.getReporter()).merge(segments));
  }

  @Override
  public void close() {}
}
