import type { Log } from "../system/log.ts";
import type { Authority } from "./auth/authority.ts";
import type { Directory } from "./auth/directory.ts";
import type { Vault } from "./auth/vault.ts";
import type { DiskGuard } from "./admission/disk.ts";
import type { Submissions } from "./admission/submissions.ts";
import type { CredentialKeeper } from "./credentials/keeper.ts";
import type { JobBoard } from "./jobs/board.ts";
import type { JobControl } from "./jobs/control.ts";
import type { JobViews } from "./jobs/views.ts";
import type { LogCollector } from "./logs/collector.ts";
import type { LogStore } from "./logs/store.ts";
import type { Metrics } from "./metrics/metrics.ts";
import type { Pools } from "../autoscale/pools.ts";
import type { Queues } from "../tracker/queues.ts";
import type { Endpoint } from "./endpoint.ts";
import type { SettingsFile } from "./config/file.ts";
import type { Staging } from "./staging/staging.ts";
import type { Store } from "./db/store.ts";
import type { Tracker } from "../tracker/tracker.ts";
import type { WorkerRegistry } from "./workers/registry.ts";

/** A tracker on a network. Each part picks the ones that it needs from those above it. */
export interface Parts {
  log: Log;
  endpoint: Endpoint;
  settings: SettingsFile;
  disk: DiskGuard;
  vault: Vault;
  authority: Authority;
  store: Store;
  directory: Directory;
  staging: Staging;
  logs: LogStore;
  core: Tracker;
  credentials: CredentialKeeper;
  workers: WorkerRegistry;
  pools: Pools;
  board: JobBoard;
  logCollector: LogCollector;
  views: JobViews;
  control: JobControl;
  queues: Queues;
  submissions: Submissions;
  metrics: Metrics;
}
