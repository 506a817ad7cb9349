// Where a store is and how to sign in to it, from Hadoop's properties and AWS's own variables and files.

import { lookup } from "node:dns/promises";
import type { HdfsAccess, S3Access, S3Keys, StoreAccess } from "../../model/access.ts";
import { badOption, messageOf, unsupported } from "../../model/errors.ts";
import { excerpt } from "../../util/text.ts";
import type { Properties } from "./properties.ts";
import { findToken } from "./tokens.ts";

/** Those that are honoured, with what each means. */
export const STORE_PROPERTIES: Record<string, string> = {
  "fs.s3a.{access.key,secret.key,session.token}": "[Keys for S3](../guides/s3-and-hdfs.md#s3)",
  "fs.s3a.aws.credentials.provider": "Only `AnonymousAWSCredentialsProvider` has an effect",
  "fs.s3a.{endpoint,endpoint.region,path.style.access,connection.ssl.enabled}": "Where S3 is",
  "fs.s3a.{encryption.algorithm,encryption.key,server-side-encryption-algorithm,server-side-encryption.key}":
    "`AES256` or `SSE-KMS`",
  "fs.s3a.bucket.*": "The same, for one bucket",
  "dfs.{nameservices,ha.namenodes.*,namenode.rpc-address*,namenode.http-address*,namenode.https-address*,http.policy}":
    "[Where the NameNodes are](../guides/s3-and-hdfs.md#hdfs)",
  "mapreduce.job.credentials.binary": "A file of delegation tokens",
  "mapreduce.job.complete.cancel.delegation.tokens": "With `false`, a token outlasts its jobs",
};

const WEB_PORTS = { http: 9870, https: 9871 };

/** Of a store that is `known`, only the secret is looked for. `isAlone` says that no other HDFS is used beside it. */
export async function findAccess(
  root: string,
  properties: Properties,
  user: string,
  { known, isAlone = true }: { known?: StoreAccess; isAlone?: boolean } = {},
): Promise<StoreAccess> {
  const [scheme, name] = root.split("://") as [string, string];
  if (scheme.startsWith("s3")) {
    const setting = (key: string) =>
      (properties.text(`fs.s3a.bucket.${name}.${key}`) ?? properties.text(`fs.s3a.${key}`))?.trim() || undefined;
    try {
      return { ...((known as S3Access | undefined) ?? (await findBucket(setting))), keys: await findKeys(setting) };
    } catch (error) {
      if ((error as Error).name === "HowdahError") throw error;
      throw badOption(
        `The AWS settings for ${root} cannot be used: ${messageOf(error).replace(/\.?$/, ".")}`,
        "Check AWS_PROFILE, and the files in ~/.aws.",
      );
    }
  }
  const { nameNodes, services } = findNameNodes(scheme, name, properties);
  const access: HdfsAccess = (known as HdfsAccess | undefined) ?? {
    kind: "hdfs",
    nameNodes,
    user: process.env.HADOOP_USER_NAME || user,
    keepsToken: !properties.flag("mapreduce.job.complete.cancel.delegation.tokens", true),
  };
  const file = properties.text("mapreduce.job.credentials.binary");
  // Hadoop makes a token out to its NameNode's address, and not its name.
  const addresses = isAlone
    ? []
    : await Promise.all(nameNodes.map((url) => lookup(new URL(url).hostname, { all: true }).catch(() => [])));
  return {
    ...access,
    token: findToken([...services, ...addresses.flat().map(({ address }) => address)], file, isAlone),
  };
}

type Setting = (key: string) => string | undefined;

async function findBucket(setting: Setting): Promise<S3Access> {
  const { loadConfig } = await import("../../vendor/aws-credentials.ts");
  const fromAws = (
    variables: string[],
    inProfile: Parameters<typeof loadConfig<string | undefined>>[0]["configFileSelector"],
  ) =>
    loadConfig<string | undefined>({
      environmentVariableSelector: (env) => variables.map((variable) => env[variable]).find(Boolean),
      configFileSelector: inProfile,
      default: undefined,
    })();
  const given =
    setting("endpoint") ??
    (await fromAws(
      ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"],
      (profile, all) => all?.[`services.${profile.services}`]?.["s3.endpoint_url"] ?? profile.endpoint_url,
    ));
  const endpoint =
    given &&
    (given.includes("://")
      ? given
      : `${setting("connection.ssl.enabled") === "false" ? "http" : "https"}://${given}`);
  if (endpoint && !(/^https?:\/\/[^?#@\s]+$/.test(endpoint) && URL.canParse(endpoint)))
    throw badOption(
      `The S3 endpoint is ${endpoint.includes("@") ? "not a plain address" : excerpt(endpoint)}.`,
      "Write it as in https://minio.example.org:9000.",
    );
  const host = endpoint ? new URL(endpoint).hostname : "s3.amazonaws.com";
  const region =
    setting("endpoint.region") ??
    /^s3[.-]([a-z]{2}-[a-z-]+-\d)\.amazonaws\.com$/.exec(host)?.[1] ??
    (await fromAws(["AWS_REGION", "AWS_DEFAULT_REGION"], (profile) => profile.region));
  return {
    kind: "s3",
    endpoint: host === "s3.amazonaws.com" ? null : endpoint!,
    region: region ?? "us-east-1",
    // Other servers seldom have a host name for each bucket.
    pathStyle:
      (setting("path.style.access")?.toLowerCase() ?? String(!/\.amazonaws\.com(\.cn)?$/.test(host))) === "true",
    ...encryptionIn(setting),
  };
}

function encryptionIn(setting: Setting): Pick<S3Access, "encryption"> {
  const algorithm = setting("encryption.algorithm") ?? setting("server-side-encryption-algorithm");
  const key = setting("encryption.key") ?? setting("server-side-encryption.key") ?? null;
  if (algorithm === undefined) return {};
  if (algorithm === "AES256") return { encryption: { algorithm, key: null } };
  if (algorithm === "SSE-KMS") return { encryption: { algorithm: "aws:kms", key } };
  throw unsupported(`the S3 encryption ${excerpt(algorithm)}`, "Use AES256 or SSE-KMS.");
}

/** Null if there are none, which will do for a public bucket. */
async function findKeys(setting: Setting): Promise<S3Keys | null> {
  const [accessKeyId, secretAccessKey, sessionToken] = ["access.key", "secret.key", "session.token"].map(setting);
  if (/^[\w.]*AnonymousAWSCredentialsProvider$/.test(setting("aws.credentials.provider") ?? "")) return null;
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  if (accessKeyId || secretAccessKey)
    throw badOption("Only one of fs.s3a.access.key and fs.s3a.secret.key is set.", "Set both, or neither.");

  const { defaultProvider } = await import("../../vendor/aws-credentials.ts");
  try {
    const found = await defaultProvider()();
    const expiresAt = found.expiration?.toISOString();
    return {
      accessKeyId: found.accessKeyId,
      secretAccessKey: found.secretAccessKey,
      sessionToken: found.sessionToken,
      expiresAt,
    };
  } catch (error) {
    if (process.env.AWS_PROFILE)
      throw new Error(`the profile ${excerpt(process.env.AWS_PROFILE)} gives no keys (${messageOf(error)})`, {
        cause: error,
      });
    if (/from any providers/.test(messageOf(error))) return null;
    throw error;
  }
}

/** `services` are the hosts and names that a token for them may be made out to. */
function findNameNodes(
  scheme: string,
  name: string,
  properties: Properties,
): { nameNodes: string[]; services: string[] } {
  const text = (key: string) => properties.text(key)?.trim() || undefined;
  const list = (key: string) =>
    text(key)
      ?.split(/\s*,\s*/)
      .filter(Boolean) ?? [];
  const protocol =
    scheme === "swebhdfs" || (scheme === "hdfs" && text("dfs.http.policy")?.toUpperCase() === "HTTPS_ONLY")
      ? "https"
      : "http";
  const hostIn = (address: string) => address.replace(/:\d+$/, "");
  const ids = list(`dfs.ha.namenodes.${name}`);
  const suffixes =
    ids.length > 0
      ? ids.map((id) => `.${name}.${id}`)
      : list("dfs.nameservices").includes(name)
        ? [`.${name}`]
        : [];

  const addresses = suffixes.map((suffix) => {
    const [web, rpc] = [
      text(`dfs.namenode.${protocol}-address${suffix}`),
      text(`dfs.namenode.rpc-address${suffix}`),
    ];
    const host = web && !web.startsWith("0.0.0.0") ? hostIn(web) : rpc && hostIn(rpc);
    if (host) return `${host}:${/:(\d+)$/.exec(web ?? "")?.[1] ?? WEB_PORTS[protocol]}`;
    throw badOption(
      `The name service ${name} has a NameNode with no address.`,
      `Set dfs.namenode.${protocol}-address${suffix} in hdfs-site.xml.`,
    );
  });
  if (addresses.length === 0) {
    // The port of an hdfs:// address is for Hadoop's own protocol, so the web port has to come from the settings.
    const web = text(`dfs.namenode.${protocol}-address`) ?? "";
    const port = /:(\d+)$/.exec(scheme === "hdfs" ? web : name)?.[1] ?? WEB_PORTS[protocol];
    addresses.push(`${hostIn(name)}:${port}`);
  }
  const nameNodes = addresses.map((address) => `${protocol}://${address}`);
  const bad = nameNodes.find((url) => !URL.canParse(url));
  if (bad)
    throw badOption(`${excerpt(bad)} is not a NameNode's address.`, "Check the location, and hdfs-site.xml.");
  return { nameNodes, services: [name, ...addresses].map(hostIn) };
}
