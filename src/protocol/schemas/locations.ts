import { z } from "zod";
import type { StoreAccessMap } from "../../model/store-access.ts";
import { storeRootOf } from "../../model/files/locations.ts";

const MAX_STORES = 100;
const { strictObject: object, literal } = z;

export const location = z
  .string()
  .regex(/^((s3a?|hdfs|s?webhdfs):\/\/[\w.:[\]-]+)?\/[^\0]*$/, "must be an absolute path, or one on S3 or HDFS");

/** A value that is safe in an HTTP header, a query and an environment variable. */
const printableWord = z.string().regex(/^[!-~]{1,16384}$/, "must be one word");
const serverUrl = z.url({ protocol: /^https?$/ }).regex(/^[^?#@\s]{1,1000}$/, "must have no password or query");

const s3 = object({
  kind: literal("s3"),
  endpoint: serverUrl.nullable(),
  region: z.string().regex(/^[\w-]{1,64}$/, "must be a region's name"),
  pathStyle: z.boolean(),
  encryption: object({ algorithm: z.enum(["AES256", "aws:kms"]), key: printableWord.nullable() }).optional(),
  keys: object({
    accessKeyId: printableWord,
    secretAccessKey: z.string().regex(/^[^\0]{1,1000}$/),
    sessionToken: printableWord.optional(),
    expiresAt: z.iso.datetime().optional(),
  }).nullable(),
});

const hdfs = object({
  kind: literal("hdfs"),
  nameNodes: z.array(serverUrl).min(1).max(16),
  user: z.string().regex(/^[^\0]{1,256}$/),
  token: printableWord.nullable(),
  keepsToken: z.boolean().optional(),
});

export const storeAccessMap = z
  .record(z.string(), z.discriminatedUnion("kind", [s3, hdfs]))
  .refine((all) => Object.keys(all).length <= MAX_STORES, `must be at most ${MAX_STORES}`)
  .refine(
    (all) =>
      Object.entries(all).every(
        ([root, { kind }]) =>
          root !== "" && storeRootOf(root) === root && root.startsWith("s3") === (kind === "s3"),
      ),
    "must be by their roots, such as s3://bucket",
  ) satisfies z.ZodType<StoreAccessMap>;
