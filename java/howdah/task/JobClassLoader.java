package howdah.task;

import static howdah.task.HadoopClassLoader.fileOf;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLConnection;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import org.apache.hadoop.io.IOUtils;

/** Loads a job's classes for one attempt. Hadoop's come from the parent, and so stay compiled between attempts. */
final class JobClassLoader extends URLClassLoader {
  static {
    registerAsParallelCapable();
  }

  /** The job and Hadoop must agree on the classes that they pass to each other, so a jar's own copies are ignored. */
  private static final Pattern SHARED_CLASSES =
      Pattern.compile("(java|javax|howdah|org\\.apache\\.(hadoop|log4j)|org\\.(slf4j|w3c|xml))\\..*");
  /**
   * These classes of Hadoop look for a job's classes in their own loader, so each attempt has its own copy of them. The
   * rest of Hadoop does not refer to them.
   */
  private static final Pattern CLASSES_OF_EACH_ATTEMPT = Pattern.compile(
      "org\\.apache\\.hadoop\\.(mapred(uce)?\\.(lib\\.)?(db|join)\\.|io\\.serializer\\.JavaSerialization).*");
  /** Hadoop and the JDK look for the providers of these services once, and keep them in static fields. */
  private static final Pattern SERVICES_LOADED_ONCE =
      Pattern.compile("META-INF/services/(java\\.(sql|nio|time)|org\\.apache\\.hadoop)\\..*");

  private final boolean isChildFirst;
  private final Set<String> serviceProviders = ConcurrentHashMap.newKeySet();
  private volatile boolean hasLoadedNativeLibrary;

  JobClassLoader(String[] classPath, HadoopClassLoader parent, boolean isChildFirst) throws IOException {
    super(new URL[0], parent);
    this.isChildFirst = isChildFirst;
    for (String entry : classPath) {
      addURL(new File(entry).toURI().toURL());
    }
  }

  /** Whether a later loader can take this one's place. Only one loader may ever load a given native library. */
  boolean isReplaceable() {
    return !hasLoadedNativeLibrary && serviceProviders.stream().noneMatch(this::hasDefined);
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    boolean isCopiedFromHadoop = CLASSES_OF_EACH_ATTEMPT.matcher(name).matches();
    if (!isCopiedFromHadoop && !replacesParentsClass(name)) return super.loadClass(name, resolve);
    synchronized (getClassLoadingLock(name)) {
      Class<?> loaded = findLoadedClass(name);
      if (loaded != null) return loaded;
      URL original = isCopiedFromHadoop ? getParent().getResource(fileOf(name)) : null;
      return original != null ? defineCopy(name, original) : findClass(name);
    }
  }

  @Override
  public URL getResource(String name) {
    URL own = isChildFirst && !name.endsWith("-default.xml") ? findResource(name) : null;
    return own != null ? own : super.getResource(name);
  }

  @Override
  public Enumeration<URL> findResources(String name) throws IOException {
    List<URL> resources = Collections.list(super.findResources(name));
    if (SERVICES_LOADED_ONCE.matcher(name).matches()) {
      for (URL providerList : resources) {
        Collections.addAll(serviceProviders, new String(read(providerList), UTF_8).split("(\\s|#.*)+"));
      }
    }
    return Collections.enumeration(resources);
  }

  @Override
  protected String findLibrary(String name) {
    hasLoadedNativeLibrary = true;
    return null;
  }

  private boolean replacesParentsClass(String name) {
    if (!isChildFirst || findResource(fileOf(name)) == null) return false;
    return !SHARED_CLASSES.matcher(name).matches() || getParent().getResource(fileOf(name)) == null;
  }

  private boolean hasDefined(String name) {
    Class<?> loaded = findLoadedClass(name);
    return loaded != null && loaded.getClassLoader() == this;
  }

  private Class<?> defineCopy(String name, URL classFile) throws ClassNotFoundException {
    try {
      byte[] bytes = read(classFile);
      return defineClass(name, bytes, 0, bytes.length);
    } catch (IOException error) {
      throw new ClassNotFoundException(name, error);
    }
  }

  private static byte[] read(URL resource) throws IOException {
    URLConnection connection = resource.openConnection();
    connection.setUseCaches(false);
    try (InputStream in = connection.getInputStream()) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      IOUtils.copyBytes(in, bytes, 8192, false);
      return bytes.toByteArray();
    }
  }
}
