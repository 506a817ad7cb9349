package howdah.fs;

import static howdah.bridge.Value.object;

import howdah.bridge.Bridge;
import howdah.bridge.Value;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.BufferedFSInputStream;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.UserGroupInformation;

/** S3 or HDFS, which Howdah's process reaches for the JVM. src/jvm/store-calls.ts answers the calls. */
final class RemoteStore implements Store {
  /** The location of the path `/`, with no slash at its end. */
  private final String root;
  private final long blockBytes;
  private final FsPermission umask;
  private final FileSystem.Statistics statistics;
  /** The owner of files in a store that keeps no owners. */
  private final String user = UserGroupInformation.getCurrentUser().getShortUserName();
  private final Set<Upload> openUploads = ConcurrentHashMap.newKeySet();

  RemoteStore(String root, long blockBytes, Configuration conf, FileSystem.Statistics statistics) throws IOException {
    this.root = root;
    this.blockBytes = blockBytes;
    this.statistics = statistics;
    umask = FsPermission.getUMask(conf);
    Bridge.call("openStore", root, ChosenProperties.of(conf));
  }

  @Override
  public FileStatus stat(Path path) throws IOException {
    Value entry = Bridge.call("statPath", toLocation(path));
    if (!entry.isNull()) return toStatus(entry, path);
    // A bucket prefix exists only while it holds an object.
    return path.isRoot() ? new FileStatus(0, true, 1, 0, 0, path) : null;
  }

  @Override
  public List<FileStatus> list(Path folder) throws IOException {
    List<FileStatus> children = new ArrayList<>();
    for (Value entry : Bridge.call("listFolder", toLocation(folder)).asList()) {
      children.add(toStatus(entry, Store.childOf(folder, entry.get("name").asString())));
    }
    return children;
  }

  @Override
  public FSDataInputStream open(Path file, int bufferBytes) throws IOException {
    Value opened = Bridge.call("openFile", toLocation(file));
    if (opened.isNull()) throw new FileNotFoundException("File does not exist: " + file);
    Download download = new Download(opened.get("handle").asInt(), opened.get("size").asLong(), statistics);
    return new FSDataInputStream(new BufferedFSInputStream(download, Math.max(bufferBytes, 1)));
  }

  @Override
  public FSDataOutputStream create(Path file, FsPermission permission, int bufferBytes) throws IOException {
    Integer mode = toChosenMode(permission, FsPermission.getFileDefault());
    Value spoolFile = Bridge.call("beginFile", toLocation(file), false, mode);
    return new FSDataOutputStream(new Upload(toLocation(file), spoolFile.asString(), false, openUploads), statistics);
  }

  @Override
  public FSDataOutputStream append(FileStatus file, int bufferBytes) throws IOException {
    String location = toLocation(file.getPath());
    Value spoolFile = Bridge.call("beginFile", location, true, null);
    return new FSDataOutputStream(
        new Upload(location, spoolFile.asString(), true, openUploads), statistics, file.getLen());
  }

  @Override
  public void makeFolders(Path folder, FsPermission permission) throws IOException {
    Bridge.call("makeFolder", toLocation(folder), toChosenMode(permission, FsPermission.getDirDefault()));
  }

  /** As on HDFS, a file that is still being written follows a rename. */
  @Override
  public boolean rename(Path from, Path to) throws IOException {
    if (!Bridge.call("renamePath", toLocation(from), toLocation(to)).asBoolean()) return false;
    for (Upload upload : openUploads) upload.followRename(toLocation(from), toLocation(to));
    return true;
  }

  @Override
  public void remove(Path path) throws IOException {
    for (Upload upload : openUploads) upload.followRemoval(toLocation(path));
    Bridge.call("removePath", toLocation(path));
  }

  @Override
  public void setPermission(Path path, FsPermission permission) throws IOException {
    Bridge.call("setAttributes", toLocation(path), object("mode", (int) permission.toShort()));
  }

  @Override
  public void setOwner(Path path, String owner, String group) throws IOException {
    Bridge.call("setAttributes", toLocation(path), object("owner", owner, "group", group));
  }

  @Override
  public void setModifiedTime(Path path, long modifiedMs) throws IOException {
    Bridge.call("setAttributes", toLocation(path), object("modifiedMs", modifiedMs));
  }

  @Override
  public BlockLocation[] locateBlocks(FileStatus file) throws IOException {
    Value blocks = Bridge.call("locateBlocks", toLocation(file.getPath()), file.getLen());
    return blocks.isNull() ? null : blocks.asList().stream().map(RemoteStore::toBlock).toArray(BlockLocation[]::new);
  }

  private String toLocation(Path path) {
    return path.isRoot() ? root : root + path.toUri().getPath();
  }

  /** Returns null if the caller has not asked for a particular mode. */
  private Integer toChosenMode(FsPermission permission, FsPermission usual) {
    if (permission == null || permission.applyUMask(umask).equals(usual.applyUMask(umask))) return null;
    return (int) permission.applyUMask(umask).toShort();
  }

  private FileStatus toStatus(Value entry, Path path) {
    Value block = entry.get("blockBytes");
    Value owner = entry.get("owner");
    return new FileStatus(
        entry.get("size").asLong(),
        entry.get("isFolder").asBoolean(),
        entry.get("replication").asInt(),
        block.isNull() ? blockBytes : block.asLong(),
        entry.get("modifiedMs").asLong(),
        0,
        new FsPermission((short) entry.get("mode").asInt()),
        owner.isNull() ? user : owner.asString(),
        owner.isNull() ? user : entry.get("group").asString(),
        path);
  }

  private static BlockLocation toBlock(Value block) {
    String[] hosts = block.get("hosts").asStrings();
    return new BlockLocation(hosts, hosts, block.get("start").asLong(), block.get("length").asLong());
  }
}
