// Where a store is and how to sign in to it, from Hadoop's properties and AWS's own variables and files.

import { lookup } from "node:dns/promises";
import type { HdfsAccess, S3Access, S3Keys, StoreAccess } from "../../model/store-access.ts";
import { badOptionError, errorMessage, unsupportedError } from "../../model/errors.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { HadoopProperties } from "./properties.ts";
import { findDelegationToken } from "./delegation-tokens.ts";

/** Those that are honoured, with what each means. */
export const STORE_PROPERTIES: Record<string, string> = {
  "fs.s3a.{access.key,secret.key,session.token}": "The [access keys for S3](../guides/s3-and-hdfs.md#s3)",
  "fs.s3a.aws.credentials.provider": "Only `AnonymousAWSCredentialsProvider` has an effect",
  "fs.s3a.{endpoint,endpoint.region,path.style.access,connection.ssl.enabled}":
    "The address of the S3 service, and how to connect to it",
  "fs.s3a.{encryption.algorithm,encryption.key,server-side-encryption-algorithm,server-side-encryption.key}":
    "Server-side encryption, which may be `AES256` or `SSE-KMS`, and its key",
  "fs.s3a.bucket.*": "Any of the `fs.s3a` properties above, for one bucket",
  "dfs.{nameservices,ha.namenodes.*,namenode.rpc-address*,namenode.http-address*,namenode.https-address*,http.policy}":
    "The [addresses of the NameNodes](../guides/s3-and-hdfs.md#hdfs)",
  "mapreduce.job.credentials.binary": "A file of delegation tokens",
  "mapreduce.job.complete.cancel.delegation.tokens":
    "With `false`, a delegation token is not cancelled when its jobs end",
};

const NAMENODE_WEB_PORTS = { http: 9870, https: 9871 };

/** Of a store that is `known`, only the secret is looked for. `isAlone` says that no other HDFS is used beside it. */
export async function findStoreAccess(
  root: string,
  properties: HadoopProperties,
  user: string,
  { known, isAlone = true }: { known?: StoreAccess; isAlone?: boolean } = {},
): Promise<StoreAccess> {
  const [scheme, name] = root.split("://") as [string, string];
  if (scheme.startsWith("s3")) {
    const readS3aProperty = (key: string) =>
      (properties.getString(`fs.s3a.bucket.${name}.${key}`) ?? properties.getString(`fs.s3a.${key}`))?.trim() ||
      undefined;
    try {
      return {
        ...((known as S3Access | undefined) ?? (await findS3Settings(readS3aProperty))),
        keys: await findS3Keys(readS3aProperty),
      };
    } catch (error) {
      if ((error as Error).name === "HowdahError") throw error;
      throw badOptionError(
        `The AWS settings for ${root} cannot be used: ${errorMessage(error).replace(/\.?$/, ".")}`,
        "Check AWS_PROFILE, and the files in ~/.aws.",
      );
    }
  }
  const { nameNodes, services } = findNameNodes(scheme, name, properties);
  const access: HdfsAccess = (known as HdfsAccess | undefined) ?? {
    kind: "hdfs",
    nameNodes,
    user: process.env.HADOOP_USER_NAME || user,
    keepsToken: !properties.getBoolean("mapreduce.job.complete.cancel.delegation.tokens", true),
  };
  const file = properties.getString("mapreduce.job.credentials.binary");
  // Hadoop makes a token out to its NameNode's address, and not its name.
  const addresses = isAlone
    ? []
    : await Promise.all(nameNodes.map((url) => lookup(new URL(url).hostname, { all: true }).catch(() => [])));
  return {
    ...access,
    token: findDelegationToken([...services, ...addresses.flat().map(({ address }) => address)], file, isAlone),
  };
}

type S3aPropertyReader = (key: string) => string | undefined;

async function findS3Settings(readS3aProperty: S3aPropertyReader): Promise<S3Access> {
  const { loadConfig } = await import("../../vendor/aws-credentials.ts");
  const readAwsSetting = (
    variables: string[],
    inProfile: Parameters<typeof loadConfig<string | undefined>>[0]["configFileSelector"],
  ) =>
    loadConfig<string | undefined>({
      environmentVariableSelector: (env) => variables.map((variable) => env[variable]).find(Boolean),
      configFileSelector: inProfile,
      default: undefined,
    })();
  const given =
    readS3aProperty("endpoint") ??
    (await readAwsSetting(
      ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"],
      (profile, all) => all?.[`services.${profile.services}`]?.["s3.endpoint_url"] ?? profile.endpoint_url,
    ));
  const endpoint =
    given &&
    (given.includes("://")
      ? given
      : `${readS3aProperty("connection.ssl.enabled") === "false" ? "http" : "https"}://${given}`);
  if (endpoint && !(/^https?:\/\/[^?#@\s]+$/.test(endpoint) && URL.canParse(endpoint)))
    throw badOptionError(
      `The S3 endpoint is ${endpoint.includes("@") ? "not a plain address" : quoteExcerpt(endpoint)}.`,
      "Write it as in https://minio.example.org:9000.",
    );
  const host = endpoint ? new URL(endpoint).hostname : "s3.amazonaws.com";
  const region =
    readS3aProperty("endpoint.region") ??
    /^s3[.-]([a-z]{2}-[a-z-]+-\d)\.amazonaws\.com$/.exec(host)?.[1] ??
    (await readAwsSetting(["AWS_REGION", "AWS_DEFAULT_REGION"], (profile) => profile.region));
  return {
    kind: "s3",
    endpoint: host === "s3.amazonaws.com" ? null : endpoint!,
    region: region ?? "us-east-1",
    // Other servers seldom have a host name for each bucket.
    pathStyle:
      (readS3aProperty("path.style.access")?.toLowerCase() ?? String(!/\.amazonaws\.com(\.cn)?$/.test(host))) ===
      "true",
    ...parseS3Encryption(readS3aProperty),
  };
}

function parseS3Encryption(readS3aProperty: S3aPropertyReader): Pick<S3Access, "encryption"> {
  const algorithm = readS3aProperty("encryption.algorithm") ?? readS3aProperty("server-side-encryption-algorithm");
  const key = readS3aProperty("encryption.key") ?? readS3aProperty("server-side-encryption.key") ?? null;
  if (algorithm === undefined) return {};
  if (algorithm === "AES256") return { encryption: { algorithm, key: null } };
  if (algorithm === "SSE-KMS") return { encryption: { algorithm: "aws:kms", key } };
  throw unsupportedError(`the S3 encryption ${quoteExcerpt(algorithm)}`, "Use AES256 or SSE-KMS.");
}

/** Null if there are none, which will do for a public bucket. */
async function findS3Keys(readS3aProperty: S3aPropertyReader): Promise<S3Keys | null> {
  const [accessKeyId, secretAccessKey, sessionToken] = ["access.key", "secret.key", "session.token"].map(
    readS3aProperty,
  );
  if (/^[\w.]*AnonymousAWSCredentialsProvider$/.test(readS3aProperty("aws.credentials.provider") ?? ""))
    return null;
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  if (accessKeyId || secretAccessKey)
    throw badOptionError("Only one of fs.s3a.access.key and fs.s3a.secret.key is set.", "Set both, or neither.");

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
      throw new Error(
        `the profile ${quoteExcerpt(process.env.AWS_PROFILE)} gives no keys (${errorMessage(error)})`,
        {
          cause: error,
        },
      );
    if (/from any providers/.test(errorMessage(error))) return null;
    throw error;
  }
}

/** `services` are the hosts and names that a token for them may be made out to. */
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
