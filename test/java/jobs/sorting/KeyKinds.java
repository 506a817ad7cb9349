import java.io.*;
import java.util.*;
import java.util.function.Function;
import org.apache.hadoop.io.*;

/** The kinds of keys that SortEverything sorts, with generators that favour ties, long shared prefixes and extremes. */
enum KeyKinds {
  TEXT(Text.class, null, random -> new Text(bytes(random))),
  BYTES(BytesWritable.class, null, random -> new BytesWritable(bytes(random))),
  INT(IntWritable.class, null, random -> new IntWritable((int) (number(random) >> 32 * random.nextInt(2)))),
  LONG(LongWritable.class, null, random -> new LongWritable(number(random))),
  DECREASING_LONG(LongWritable.class, LongWritable.DecreasingComparator.class, r -> new LongWritable(number(r))),
  FLOAT(FloatWritable.class, null, random -> new FloatWritable((float) real(random))),
  DOUBLE(DoubleWritable.class, null, random -> new DoubleWritable(real(random))),
  VARIABLE_LONG(VLongWritable.class, null, random -> new VLongWritable(number(random))),
  NULL(NullWritable.class, null, random -> NullWritable.get()),
  REVERSED_TEXT(Text.class, ReversedText.class, random -> new Text(bytes(random))),
  TEXT_IN_ANY_CASE(Text.class, AnyCase.class, random -> new Text(wordInAnyCase(random))),
  SUBCLASS_OF_INT(LowBitsFirst.class, null, random -> new LowBitsFirst((int) number(random)));

  private static final byte[] ALPHABET = {0, 0, 1, 'a', 0x7f, (byte) 0x80, (byte) 0xff};
  private static final int[] PREFIX_LENGTHS = {0, 0, 0, 3, 4, 5, 7, 8, 9, 15, 125, 260};
  private static final long[] EXTREME_NUMBERS = {Long.MIN_VALUE, Long.MAX_VALUE, Integer.MIN_VALUE, 0, -1, 1L << 24};
  private static final double[] EXTREME_REALS = {0.0, -0.0, Double.NaN, Double.POSITIVE_INFINITY,
      Double.NEGATIVE_INFINITY, Double.MIN_VALUE, -Double.MIN_VALUE, Float.MIN_VALUE, -Float.MAX_VALUE};

  final Class<?> keyClass;
  final Class<?> comparatorClass;
  final Function<Random, Writable> generator;

  KeyKinds(Class<?> keyClass, Class<?> comparatorClass, Function<Random, Writable> generator) {
    this.keyClass = keyClass;
    this.comparatorClass = comparatorClass;
    this.generator = generator;
  }

  private static byte[] bytes(Random random) {
    boolean isLargerThanBuffer = random.nextInt(20_000) == 0;
    int prefixLength = isLargerThanBuffer ? 1_200_000 : PREFIX_LENGTHS[random.nextInt(PREFIX_LENGTHS.length)];
    byte[] bytes = new byte[prefixLength + random.nextInt(7)];
    Arrays.fill(bytes, ALPHABET[random.nextInt(ALPHABET.length)]);
    for (int at = prefixLength; at < bytes.length; at++) bytes[at] = ALPHABET[random.nextInt(ALPHABET.length)];
    return bytes;
  }

  private static long number(Random random) {
    if (random.nextInt(4) > 0) return random.nextLong() >> random.nextInt(64);
    return EXTREME_NUMBERS[random.nextInt(EXTREME_NUMBERS.length)] + random.nextInt(41) - 20;
  }

  private static double real(Random random) {
    switch (random.nextInt(4)) {
      case 0: return EXTREME_REALS[random.nextInt(EXTREME_REALS.length)];
      case 1: return Double.longBitsToDouble(random.nextLong());
      case 2: return (random.nextBoolean() ? 1 : -1) * (1 + Math.ulp(1.0) * random.nextInt(100));
      default: return random.nextGaussian();
    }
  }

  private static String wordInAnyCase(Random random) {
    StringBuilder word = new StringBuilder();
    for (int length = random.nextInt(9); length > 0; length--) word.append("abAB".charAt(random.nextInt(4)));
    return word.toString();
  }

  public static class ReversedText extends Text.Comparator {
    @Override
    public int compare(byte[] a, int aStart, int aLength, byte[] b, int bStart, int bLength) {
      return super.compare(b, bStart, bLength, a, aStart, aLength);
    }
  }

  /** Under this comparator, keys with different bytes can be equal. */
  public static class AnyCase extends WritableComparator {
    public AnyCase() {
      super(Text.class, true);
    }

    @Override
    public int compare(WritableComparable a, WritableComparable b) {
      return a.toString().compareToIgnoreCase(b.toString());
    }
  }

  /** It has the bytes of an IntWritable, and another order. */
  public static class LowBitsFirst extends IntWritable {
    public LowBitsFirst() {}

    LowBitsFirst(int value) {
      super(value);
    }

    @Override
    public int compareTo(IntWritable other) {
      return Integer.compare(Integer.reverse(get()), Integer.reverse(other.get()));
    }
  }
}
