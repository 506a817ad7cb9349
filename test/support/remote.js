// A place on S3 or HDFS for one test, with the variables by which a client, and nothing else, finds it.

import { awsVariables } from "./minio.js";
import { startProxy } from "./servers.js";
import { startHdfs } from "./webhdfs.js";

/** In the result, `onRead(plan)` slows or holds downloads from the place, and `streams` has the downloads under way. */
export async function remotePlace(kind, minio, box, files = {}) {
  if (kind === "s3") {
    const [bucket, proxy] = await Promise.all([minio.bucket(files), startProxy(minio.url)]);
    const onRead = (plan) => {
      proxy.meddle = ({ headers }) => headers.range && plan();
    };
    return { ...bucket, env: awsVariables(proxy.url), proxy, streams: proxy.streams, onRead };
  }
  const hdfs = await startHdfs({ active: 1 });
  hdfs.write(files, "alice");
  box.write(hdfs.siteFiles());
  return {
    hdfs,
    root: "hdfs://lake",
    env: { HADOOP_CONF_DIR: box.path("conf"), HADOOP_USER_NAME: "alice" },
    write: (contents) => hdfs.write(contents, "alice"),
    read: hdfs.read,
    keys: (prefix) => hdfs.keys(prefix).filter((name) => !name.endsWith("/")),
    streams: hdfs.streams,
    onRead: (plan) => {
      hdfs.meddle = ({ role, query }) => role === "data" && query.length > 1 && plan();
    },
  };
}
