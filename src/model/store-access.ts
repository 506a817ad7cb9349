// How a job reaches the S3 buckets and HDFS clusters that it uses, and with whose credentials.

export type StoreAccess = S3Access | HdfsAccess;

/** The key is a store's root, such as `s3://bucket`. */
export type StoreAccessMap = Record<string, StoreAccess>;

export interface S3Access {
  kind: "s3";
  /** Null for Amazon's own endpoint. */
  endpoint: string | null;
  region: string;
  pathStyle: boolean;
  /** How the server is to encrypt new objects. The default is the bucket's own setting. */
  encryption?: { algorithm: "AES256" | "aws:kms"; key: string | null };
  /** Null for a public bucket. Missing until the keys have been found, and again once the job has ended. */
  keys?: S3Keys | null;
}

export interface S3Keys {
  accessKeyId: string;
  secretAccessKey: string;
  /** Only temporary keys have a session token. */
  sessionToken?: string;
  expiresAt?: string;
}

export interface HdfsAccess {
  kind: "hdfs";
  /** The HTTP addresses of the NameNodes. One is active, and the others are standbys. */
  nameNodes: string[];
  /** The user to act as when there is no token. */
  user: string;
  /**
   * A delegation token, as WebHDFS writes it. Null if security is off. Missing until found, and once the job has
   * ended.
   */
  token?: string | null;
  /** If true, the token is not cancelled when the job ends. */
  keepsToken?: boolean;
}

export const isMissingCredentials = (access: StoreAccess): boolean =>
  (access.kind === "s3" ? access.keys : access.token) === undefined;

/** A copy of the spec that is safe to keep after the job has ended. */
export function withoutStoreCredentials<Spec extends { stores?: StoreAccessMap }>(spec: Spec): Spec {
  if (!spec.stores) return spec;
  const stripped = Object.entries(spec.stores).map(([root, access]) => [
    root,
    access.kind === "s3" ? { ...access, keys: undefined } : { ...access, token: undefined },
  ]);
  return { ...spec, stores: Object.fromEntries(stripped) as StoreAccessMap };
}

/** Updates `current` in place, so that everything that refers to one of its entries sees the new credentials. */
export function applyRenewedCredentials(current: StoreAccessMap | undefined, renewed: StoreAccessMap): void {
  for (const [root, access] of Object.entries(current ?? {})) Object.assign(access, renewed[root]);
}

/**
 * The environment variables that give the AWS SDKs and Hadoop's own clients the same credentials. Only the first
 * store of each kind is used.
 */
export function toStoreEnvironment(stores: StoreAccessMap = {}): Record<string, string | undefined> {
  const variables = Object.values(stores).map((access) =>
    access.kind === "hdfs"
      ? { HADOOP_USER_NAME: access.user, HADOOP_TOKEN: access.token ?? undefined }
      : {
          AWS_ACCESS_KEY_ID: access.keys?.accessKeyId,
          AWS_SECRET_ACCESS_KEY: access.keys?.secretAccessKey,
          AWS_SESSION_TOKEN: access.keys?.sessionToken,
          AWS_CREDENTIAL_EXPIRATION: access.keys?.expiresAt,
          AWS_PROFILE: undefined,
          AWS_REGION: access.region,
          AWS_DEFAULT_REGION: access.region,
          AWS_ENDPOINT_URL_S3: access.endpoint ?? undefined,
          // Otherwise a program would fall back on the machine's own role.
          AWS_EC2_METADATA_DISABLED: "true",
        },
  );
  return Object.assign({}, ...variables.toReversed()) as Record<string, string | undefined>;
}

/** The warning for temporary keys that nothing will renew. */
export function formatKeyExpiryWarning(root: string, { expiresAt }: S3Keys): string {
  const when = expiresAt ? `expire at ${expiresAt}` : "do not say when they expire";
  return `The keys for ${root} are temporary, and ${when}. They are not renewed, so the job fails if it needs them later.`;
}

export function findTemporaryS3Keys(
  stores: StoreAccessMap = {},
): { root: string; access: S3Access; keys: S3Keys }[] {
  return Object.entries(stores).flatMap(([root, access]) =>
    access.kind === "s3" && access.keys?.sessionToken ? { root, access, keys: access.keys } : [],
  );
}
