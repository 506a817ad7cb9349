// How a job reaches the stores that it uses, and with whose rights.

export type StoreAccess = S3Access | HdfsAccess;

/** By the root of each store. */
export type StoreAccessMap = Record<string, StoreAccess>;

export interface S3Access {
  kind: "s3";
  /** Null for Amazon's own. */
  endpoint: string | null;
  region: string;
  pathStyle: boolean;
  /** What the server is to encrypt new objects with, if not as the bucket says. */
  encryption?: { algorithm: "AES256" | "aws:kms"; key: string | null };
  /** Null for a public bucket. Missing once the job has ended, and until they are found. */
  keys?: S3Keys | null;
}

export interface S3Keys {
  accessKeyId: string;
  secretAccessKey: string;
  /** Only temporary keys have one. */
  sessionToken?: string;
  expiresAt?: string;
}

export interface HdfsAccess {
  kind: "hdfs";
  /** Their HTTP addresses. One is active, and the others stand by. */
  nameNodes: string[];
  /** Whom to act as, without a token. */
  user: string;
  /** A delegation token, as WebHDFS writes it. Null with security off. Missing as `keys` may be. */
  token?: string | null;
  /** The token is not cancelled after the job. */
  keepsToken?: boolean;
}

export const isMissingCredentials = (access: StoreAccess): boolean =>
  (access.kind === "s3" ? access.keys : access.token) === undefined;

/** What may outlive a job. */
export function withoutStoreCredentials<Spec extends { stores?: StoreAccessMap }>(spec: Spec): Spec {
  if (!spec.stores) return spec;
  const stripped = Object.entries(spec.stores).map(([root, access]) => [
    root,
    access.kind === "s3" ? { ...access, keys: undefined } : { ...access, token: undefined },
  ]);
  return { ...spec, stores: Object.fromEntries(stripped) as StoreAccessMap };
}

/** In place, so that whoever holds one of them has the new secret. */
export function applyRenewedCredentials(current: StoreAccessMap | undefined, renewed: StoreAccessMap): void {
  for (const [root, access] of Object.entries(current ?? {})) Object.assign(access, renewed[root]);
}

/** The variables by which the AWS SDKs and Hadoop's own clients find the same rights. The first store of each kind counts. */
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
          // Or a program would fall back on the machine's own role.
          AWS_EC2_METADATA_DISABLED: "true",
        },
  );
  return Object.assign({}, ...variables.toReversed()) as Record<string, string | undefined>;
}

/** For temporary keys that nothing will renew. */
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
