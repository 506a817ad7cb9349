import { z } from "zod";
import { POOL_KINDS, POOL_STAGES, type PoolInfo } from "../../model/pools.ts";
import { time } from "./api.ts";
import { count, resources } from "./common.ts";

export const poolInfo = z.object({
  name: z.string(),
  kind: z.enum(POOL_KINDS),
  minWorkers: count,
  maxWorkers: count,
  workers: z.record(z.enum(POOL_STAGES), count),
  workerResources: resources,
  waitingFor: z.string().nullable(),
  problem: z.string().nullable(),
  retryAt: time.nullable(),
}) satisfies z.ZodType<PoolInfo>;
