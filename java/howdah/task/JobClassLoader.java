package howdah.task;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;

/** Loads a job's classes for one attempt. Hadoop's classes come from the parent, and so stay compiled between attempts. */
final class JobClassLoader extends URLClassLoader {
  static {
    registerAsParallelCapable();
  }

  /** The JVM lets only one class loader ever load a given native library. */
  volatile boolean hasLoadedNativeLibrary;
  private final boolean isChildFirst;

  JobClassLoader(String[] classPath, boolean isChildFirst) throws IOException {
    super(new URL[0], JobClassLoader.class.getClassLoader());
    this.isChildFirst = isChildFirst;
    for (String entry : classPath) {
      addURL(new File(entry).toURI().toURL());
    }
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    if (!isChildFirst || !mayReplace(name) || findResource(name.replace('.', '/') + ".class") == null) {
      return super.loadClass(name, resolve);
    }
    synchronized (getClassLoadingLock(name)) {
      Class<?> loaded = findLoadedClass(name);
      return loaded != null ? loaded : findClass(name);
    }
  }

  @Override
  public URL getResource(String name) {
    URL own = isChildFirst && !name.endsWith("-default.xml") ? findResource(name) : null;
    return own != null ? own : super.getResource(name);
  }

  @Override
  protected String findLibrary(String name) {
    hasLoadedNativeLibrary = true;
    return null;
  }

  /** The job and Hadoop must agree on the classes that they pass to each other, so a jar's own copies are ignored. */
  private boolean mayReplace(String name) {
    boolean isShared = name.matches("(java|javax|howdah|org\\.apache\\.(hadoop|log4j)|org\\.(slf4j|w3c|xml))\\..*");
    return !isShared || getParent().getResource(name.replace('.', '/') + ".class") == null;
  }
}
