package howdah.task;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Arrays;
import java.util.List;

/**
 * The part of the JVM's class path that is not the job's. The JVM's class path also has the job's entries, as under
 * YARN, so that `ClassLoader.getSystemResource` and Hadoop's `Class.forName` find them. This loader hides those from
 * JobClassLoader, which must load them afresh. It defines no class itself.
 */
final class HadoopClassLoader extends URLClassLoader {
  static {
    registerAsParallelCapable();
  }

  HadoopClassLoader(String[] jobClassPath) throws IOException {
    super(new URL[0], getSystemClassLoader().getParent());
    List<String> jobEntries = Arrays.asList(jobClassPath);
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
      if (!jobEntries.contains(entry)) addURL(new File(entry).toURI().toURL());
    }
  }

  static String fileOf(String className) {
    return className.replace('.', '/') + ".class";
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    if (findResource(fileOf(name)) == null) throw new ClassNotFoundException(name);
    return getSystemClassLoader().loadClass(name);
  }
}
