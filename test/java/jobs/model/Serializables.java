import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.serializer.*;
import org.apache.hadoop.mapreduce.*;

/** Keys in Java's serialization, whose classes Hadoop's own code must find, and values in the job's own serialization. */
public class Serializables {
  public static class Length implements Serializable, Comparable<Length> {
    int letters;

    @Override
    public int compareTo(Length other) {
      return Integer.compare(other.letters, letters);
    }

    @Override
    public int hashCode() {
      return letters;
    }
  }

  public static class Word {
    String text;
  }

  public static class WordSerialization implements Serialization<Word> {
    @Override
    public boolean accept(Class<?> type) {
      return type == Word.class;
    }

    @Override
    public Serializer<Word> getSerializer(Class<Word> type) {
      return new Serializer<Word>() {
        private DataOutputStream out;

        public void open(OutputStream stream) {
          out = new DataOutputStream(stream);
        }

        public void serialize(Word word) throws IOException {
          out.writeUTF(word.text);
        }

        public void close() {}
      };
    }

    @Override
    public Deserializer<Word> getDeserializer(Class<Word> type) {
      return new Deserializer<Word>() {
        private DataInputStream in;

        public void open(InputStream stream) {
          in = new DataInputStream(stream);
        }

        public Word deserialize(Word reused) throws IOException {
          Word word = new Word();
          word.text = in.readUTF();
          return word;
        }

        public void close() {}
      };
    }
  }

  public static class Measure extends Mapper<Object, Text, Length, Word> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      Word word = new Word();
      word.text = line.toString().split("\t")[0];
      Length length = new Length();
      length.letters = word.text.length();
      context.write(length, word);
    }
  }

  public static class Distinct extends Reducer<Length, Word, Integer, Set<String>> {
    @Override
    protected void reduce(Length length, Iterable<Word> words, Context context)
        throws IOException, InterruptedException {
      Set<String> distinct = new TreeSet<>();
      for (Word word : words) distinct.add(word.text);
      context.write(length.letters, distinct);
    }
  }

  static void run(Configuration conf) throws Exception {
    conf.setStrings("io.serializations", WritableSerialization.class.getName(), JavaSerialization.class.getName(),
        WordSerialization.class.getName());
    Job job = Scenarios.newJob(conf, "Serializables", "readings");
    job.setMapperClass(Measure.class);
    job.setMapOutputKeyClass(Length.class);
    job.setMapOutputValueClass(Word.class);
    job.setSortComparatorClass(JavaSerializationComparator.class);
    job.setReducerClass(Distinct.class);
    job.setNumReduceTasks(2);
    Scenarios.finish(job);
  }
}
