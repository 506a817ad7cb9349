// The WebHDFS addresses of a cluster's NameNodes, and the user's delegation token for them.

import { lookup } from "node:dns/promises";
import { badOptionError } from "../../model/errors.ts";
import type { HdfsAccess } from "../../model/store-access.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { findDelegationToken } from "./delegation-tokens.ts";
import type { HadoopProperties } from "./properties.ts";

const NAMENODE_WEB_PORTS = { http: 9870, https: 9871 };

export async function findHdfsAccess(
  root: string,
  properties: HadoopProperties,
  { user, known, isAlone }: { user: string; known: HdfsAccess | undefined; isAlone: boolean },
): Promise<HdfsAccess> {
  const [scheme, name] = root.split("://") as [string, string];
  const { nameNodes, services } = findNameNodes(scheme, name, properties);
  const settings: HdfsAccess = known ?? {
    kind: "hdfs",
    nameNodes,
    user: process.env.HADOOP_USER_NAME || user,
    keepsToken: !properties.getBoolean("mapreduce.job.complete.cancel.delegation.tokens", true),
  };
  const tokenFile = properties.getString("mapreduce.job.credentials.binary");
  // A token names its NameNode by IP address, which matters only when there are several clusters to choose between.
  const ipAddresses = isAlone ? [] : await resolveIpAddresses(nameNodes);
  return { ...settings, token: findDelegationToken([...services, ...ipAddresses], tokenFile, isAlone) };
}

async function resolveIpAddresses(urls: string[]): Promise<string[]> {
  const lookups = urls.map((url) => lookup(new URL(url).hostname, { all: true }).catch(() => []));
  return (await Promise.all(lookups)).flat().map(({ address }) => address);
}

/** Returns the NameNodes' URLs, and the host names and name service that a token for them may name as its service. */
function findNameNodes(
  scheme: string,
  name: string,
  properties: HadoopProperties,
): { nameNodes: string[]; services: string[] } {
  const text = (key: string) => properties.getString(key)?.trim() || undefined;
  const list = (key: string) =>
    text(key)
      ?.split(/\s*,\s*/)
      .filter(Boolean) ?? [];
  const protocol =
    scheme === "swebhdfs" || (scheme === "hdfs" && text("dfs.http.policy")?.toUpperCase() === "HTTPS_ONLY")
      ? "https"
      : "http";
  const hostOf = (address: string) => address.replace(/:\d+$/, "");
  const ids = list(`dfs.ha.namenodes.${name}`);
  // The properties of a name service end with its name, and with a NameNode's id if it has several NameNodes.
  const suffixes = ids.map((id) => `.${name}.${id}`);
  if (ids.length === 0 && list("dfs.nameservices").includes(name)) suffixes.push(`.${name}`);

  const addresses = suffixes.map((suffix) => {
    const web = text(`dfs.namenode.${protocol}-address${suffix}`);
    const rpc = text(`dfs.namenode.rpc-address${suffix}`);
    const host = web && !web.startsWith("0.0.0.0") ? hostOf(web) : rpc && hostOf(rpc);
    if (host) return `${host}:${/:(\d+)$/.exec(web ?? "")?.[1] ?? NAMENODE_WEB_PORTS[protocol]}`;
    throw badOptionError(
      `The name service ${name} has a NameNode with no address.`,
      `Set dfs.namenode.${protocol}-address${suffix} in hdfs-site.xml.`,
    );
  });
  if (addresses.length === 0) {
    // The port of an hdfs:// address is for Hadoop's own protocol, so the web port has to come from the settings.
    const web = text(`dfs.namenode.${protocol}-address`) ?? "";
    const port = /:(\d+)$/.exec(scheme === "hdfs" ? web : name)?.[1] ?? NAMENODE_WEB_PORTS[protocol];
    addresses.push(`${hostOf(name)}:${port}`);
  }
  const nameNodes = addresses.map((address) => `${protocol}://${address}`);
  const bad = nameNodes.find((url) => !URL.canParse(url));
  if (bad)
    throw badOptionError(
      `${quoteExcerpt(bad)} is not a NameNode's address.`,
      "Check the location, and hdfs-site.xml.",
    );
  return { nameNodes, services: [name, ...addresses].map(hostOf) };
}
