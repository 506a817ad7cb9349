import java.net.URI;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;

/** Uses the tests' WebHDFS server through Hadoop's own client, and prints NAME=RESULT for each thing that it tries. */
public class HadoopWebHdfs {
  static void show(String name, Callable<Object> action) {
    try {
      System.out.println(name + "=" + action.call());
    } catch (Exception error) {
      System.out.println(name + "=" + error.getClass().getSimpleName());
    }
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.addResource(new Path("conf/hdfs-site.xml"));
    FileSystem fs = FileSystem.get(new URI("webhdfs://lake"), conf, "alice");
    Path made = new Path("/made/a b+%.txt");
    show("create", () -> {
      try (FSDataOutputStream out = fs.create(made, false)) {
        out.writeBytes("0123456789");
      }
      return fs.getFileStatus(made).getLen() + " " + fs.getFileStatus(made).getOwner();
    });
    show("createAgain", () -> { fs.create(made, false).close(); return "made"; });
    show("createWithoutParent", () -> { fs.createNonRecursive(new Path("/no/parent"), true, 4096, (short) 1, 1 << 20, null).close(); return "made"; });
    show("read", () -> {
      try (FSDataInputStream in = fs.open(made)) {
        in.seek(7);
        return new String(in.readAllBytes());
      }
    });
    show("missing", () -> fs.getFileStatus(new Path("/missing")));
    show("denied", () -> fs.mkdirs(new Path("/closed/mine")));
    show("pages", () -> {
      List<String> names = new ArrayList<>();
      for (RemoteIterator<FileStatus> all = fs.listStatusIterator(new Path("/closed")); all.hasNext(); ) names.add(all.next().getPath().getName());
      return names;
    });
    show("blocks", () -> Arrays.toString(fs.getFileBlockLocations(made, 0, 10)));
    show("append", () -> {
      try (FSDataOutputStream out = fs.append(made)) {
        out.writeBytes("ab");
      }
      return new String(fs.open(made).readAllBytes());
    });
    show("trashInterval", () -> fs.getServerDefaults(made).getTrashInterval());
    show("renameMissing", () -> fs.rename(new Path("/missing"), new Path("/other")));
    show("renameIntoFolder", () -> fs.mkdirs(new Path("/folder")) && fs.rename(made, new Path("/folder")) && fs.exists(new Path("/folder", made.getName())));
    show("deleteFull", () -> fs.delete(new Path("/folder"), false));
    show("delete", () -> fs.delete(new Path("/folder"), true) + " " + fs.delete(new Path("/folder"), true));
    show("howdahsOutput", () -> new String(fs.open(new Path("/out/result")).readAllBytes()).trim());
    show("howdahsTag", () -> new String(fs.getXAttrs(new Path("/out/result")).get("user.howdah.record")));
    show("attribute", () -> {
      fs.setXAttr(new Path("/made"), "user.note", "kept".getBytes());
      return new String(fs.getXAttrs(new Path("/made")).get("user.note"));
    });

    Token<?> token = fs.getDelegationToken("howdah");
    token.setService(new Text("ha-hdfs:lake"));
    Credentials tokens = new Credentials();
    tokens.addToken(new Text("other"), new Token<>(new byte[300], new byte[20], new Text("HDFS_DELEGATION_TOKEN"), new Text("10.0.0.9:8020")));
    tokens.addToken(new Text("kms"), new Token<>(new byte[5], new byte[20], new Text("kms-dt"), new Text("lake:9600")));
    tokens.addToken(token.getService(), token);
    tokens.addSecretKey(new Text("key"), new byte[9]);
    for (Credentials.SerializedFormat format : Credentials.SerializedFormat.values())
      tokens.writeTokenStorageFile(new Path("file://" + args[0], format.name()), conf, format);
    show("token", token::encodeToUrlString);
    show("longToken", () -> tokens.getToken(new Text("other")).encodeToUrlString());
  }
}
