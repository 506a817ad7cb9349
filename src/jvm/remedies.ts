/** Class files of Java N have the major version N + 44. */
const CLASS_VERSION_OFFSET = 44;

const REMEDIES = {
  driver: {
    newerJava: "Point JAVA_HOME at such a Java",
    missingClass:
      "Check the class's name, which must include its package. A driver finds classes in its jar and on HADOOP_CLASSPATH.",
    memory: "Raise the driver's heap, as in HADOOP_CLIENT_OPTS=-Xmx4g.",
  },
  task: {
    newerJava: "Run the workers with such a Java",
    missingClass:
      "Ship the class with the job: call Job.setJarByClass in the driver, and name other jars with -libjars.",
    memory: "Raise mapreduce.map.memory.mb or mapreduce.reduce.memory.mb, and any -Xmx in the task's java.opts.",
  },
};

/** Returns the remedy for a stack trace or a log that shows one of the JVM's common failures. */
export function findJavaRemedy(text: string, place: keyof typeof REMEDIES): string | undefined {
  const remedies = REMEDIES[place];
  const classVersion = /UnsupportedClassVersionError.*?class file version (\d+)/.exec(text)?.[1];
  if (classVersion) {
    const release = Number(classVersion) - CLASS_VERSION_OFFSET;
    return `That class needs Java ${release} or later. ${remedies.newerJava}, or build the jar with a lower \`javac --release\`.`;
  }
  if (/ClassNotFoundException|NoClassDefFoundError/.test(text)) return remedies.missingClass;
  if (/FileNotFoundException.*(Is a directory|not a file)/.test(text))
    return "The input holds a folder. Name its files with a glob, or set mapreduce.input.fileinputformat.input.dir.recursive=true.";
  return /OutOfMemoryError/.test(text) ? remedies.memory : undefined;
}
