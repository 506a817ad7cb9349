import { z } from "zod";
import { name } from "../../protocol/schemas/common.ts";
import { duration, section } from "./value-schemas.ts";

const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http: or https: address" });

/** The parts of the settings file that say how jobs' credentials are renewed. */
export const credentialSettings = {
  s3: section({
    roles: z
      .record(name, z.string().regex(/^arn:\S+$/, "must be a role's ARN"))
      .default({})
      .describe("For each user, the ARN of the role that the tracker assumes to renew that user's temporary keys."),
    roleLife: duration
      .pipe(z.number().min(900_000, "must be at least 15m").max(43_200_000, "must be at most 12h"))
      .prefault("1h")
      .describe("How long each set of renewed keys lasts, from `15m` to `12h`."),
    endpoint: httpUrl
      .optional()
      .meta({ description: "The address of the S3 service that the roles belong to.", whenUnset: "AWS" }),
    stsEndpoint: httpUrl.optional().meta({
      description: "The address of the STS service at which the tracker assumes the roles.",
      whenUnset: "`s3.endpoint`",
    }),
    region: z.string().default("us-east-1").describe("The region in which the tracker assumes the roles."),
  }),
  hdfs: section({
    renewer: z
      .string()
      .min(1)
      .default("howdah")
      .describe("The name under which the tracker renews delegation tokens."),
    kerberos: z
      .boolean()
      .default(false)
      .describe(
        "Whether the tracker authenticates to HDFS with its own Kerberos ticket, through `curl --negotiate`.",
      ),
    cancelAfter: duration
      .prefault("1m")
      .describe("How long the tracker waits before it cancels a token whose last job has ended."),
  }),
};
