import { z } from "zod";
import { name } from "../../protocol/schemas/common.ts";
import { duration, section } from "./value-schemas.ts";

const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http: or https: address" });

/** The parts of the settings file that say how jobs' credentials are renewed. */
export const credentialSettings = {
  s3: section({
    roles: z.record(name, z.string().regex(/^arn:\S+$/, "must be a role's ARN")).default({}),
    roleLife: duration
      .pipe(z.number().min(900_000, "must be at least 15m").max(43_200_000, "must be at most 12h"))
      .prefault("1h"),
    endpoint: httpUrl.optional(),
    stsEndpoint: httpUrl.optional(),
    region: z.string().default("us-east-1"),
  }),
  hdfs: section({
    renewer: z.string().min(1).default("howdah"),
    kerberos: z.boolean().default(false),
    cancelAfter: duration.prefault("1m"),
  }),
};
