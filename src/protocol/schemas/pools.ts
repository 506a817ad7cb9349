import { z } from "zod";
import { POOL_KINDS, POOL_WORKER_STAGES, type PoolInfo } from "../../model/pools.ts";
import { timestamp } from "./api.ts";
import { count, resources } from "./common.ts";

export const poolInfo = z.object({
  name: z.string(),
  kind: z.enum(POOL_KINDS),
  minWorkers: count,
  maxWorkers: count,
  workers: z.record(z.enum(POOL_WORKER_STAGES), count),
  workerResources: resources,
  waitingFor: z.string().nullable(),
  problem: z.string().nullable(),
  retryAt: timestamp.nullable(),
}) satisfies z.ZodType<PoolInfo>;
