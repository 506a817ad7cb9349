// A bucket's endpoint and keys, from Hadoop's `fs.s3a` properties, or else from AWS's own variables and files.

import { badOptionError, errorMessage, unsupportedError } from "../../model/errors.ts";
import type { S3Access, S3Keys } from "../../model/store-access.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { HadoopProperties } from "./properties.ts";

/** Reads `fs.s3a.KEY`, or the bucket's own value for it. An empty value counts as unset. */
type S3aPropertyReader = (key: string) => string | undefined;

export async function findS3Access(
  root: string,
  properties: HadoopProperties,
  known: S3Access | undefined,
): Promise<S3Access> {
  const [, bucket] = root.split("://");
  const readS3aProperty: S3aPropertyReader = (key) => {
    const value = properties.getString(`fs.s3a.bucket.${bucket}.${key}`) ?? properties.getString(`fs.s3a.${key}`);
    return value?.trim() || undefined;
  };
  try {
    const settings = known ?? (await findS3Settings(readS3aProperty));
    return { ...settings, keys: await findS3Keys(readS3aProperty) };
  } catch (error) {
    if ((error as Error).name === "HowdahError") throw error;
    throw badOptionError(
      `The AWS settings for ${root} cannot be used: ${errorMessage(error).replace(/\.?$/, ".")}`,
      "Check AWS_PROFILE, and the files in ~/.aws.",
    );
  }
}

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
  const defaultScheme = () => (readS3aProperty("connection.ssl.enabled") === "false" ? "http" : "https");
  const endpoint = given && (given.includes("://") ? given : `${defaultScheme()}://${given}`);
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
  // Servers other than Amazon's seldom have a host name for each bucket, so they default to the path style.
  const isAmazon = /\.amazonaws\.com(\.cn)?$/.test(host);
  const pathStyleSetting = readS3aProperty("path.style.access")?.toLowerCase();
  return {
    kind: "s3",
    endpoint: endpoint && host !== "s3.amazonaws.com" ? endpoint : null,
    region: region ?? "us-east-1",
    pathStyle: pathStyleSetting === undefined ? !isAmazon : pathStyleSetting === "true",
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

/** Resolves to null if there are no keys, which is enough for a public bucket. */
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
