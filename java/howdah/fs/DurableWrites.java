package howdah.fs;

import java.io.File;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Iterator;
import java.util.Set;
import org.apache.hadoop.fs.Syncable;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;

/**
 * Makes what a task writes to disk survive a power cut. A file is flushed when it is closed. A folder is flushed before
 * it is renamed, before any success marker is written, and before the attempt reports its success.
 */
public final class DurableWrites {
  private static final Set<Path> changedFolders = new HashSet<>();
  /** The attempt's own files, which need not last. It is null in a driver, whose writes are not flushed. */
  private static Path scratchFolder;

  private DurableWrites() {}

  /** Applies to all files outside `scratch` from now on. */
  public static synchronized void enable(File scratch) {
    scratchFolder = scratch.toPath();
  }

  /** Flushes every folder whose entries have changed. */
  public static void flushFolders() throws IOException {
    flushFoldersUnder(new File("/"));
  }

  static void beforeCreate(File file) throws IOException {
    if (file.getName().equals(FileOutputCommitter.SUCCEEDED_FILE_NAME)) flushFolders();
    noteChangedEntry(file);
  }

  static void beforeRename(File from, File to) throws IOException {
    flushFoldersUnder(from);
    noteChangedEntry(from);
    noteChangedEntry(to);
  }

  static synchronized void noteChangedEntry(File entry) {
    if (mustLast(entry)) changedFolders.add(entry.toPath().getParent());
  }

  static OutputStream track(File file, OutputStream stream) {
    return mustLast(file) ? new SyncOnClose(stream) : stream;
  }

  private static synchronized boolean mustLast(File file) {
    return scratchFolder != null && !file.toPath().startsWith(scratchFolder);
  }

  private static synchronized void flushFoldersUnder(File top) throws IOException {
    for (Iterator<Path> folders = changedFolders.iterator(); folders.hasNext(); ) {
      Path folder = folders.next();
      if (!folder.startsWith(top.toPath())) continue;
      try (FileChannel channel = FileChannel.open(folder)) {
        channel.force(true);
      } catch (NoSuchFileException | AccessDeniedException cannotBeOpened) {
        // The folder has been removed, or is a drop box that this user may only write to.
      }
      folders.remove();
    }
  }

  private static final class SyncOnClose extends FilterOutputStream implements Syncable {
    private boolean isClosed;

    SyncOnClose(OutputStream file) {
      super(file);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      out.write(bytes, offset, length);
    }

    @Override
    public void hflush() throws IOException {
      flush();
    }

    @Override
    public void hsync() throws IOException {
      ((Syncable) out).hsync();
    }

    @Override
    public void close() throws IOException {
      if (isClosed) return;
      isClosed = true;
      try {
        hsync();
      } finally {
        out.close();
      }
    }
  }
}
