import type { Log } from "../system/log.ts";
import type { CertificateAuthority } from "./auth/certificate-authority.ts";
import type { UserStore } from "./auth/user-store.ts";
import type { Vault } from "../system/vault.ts";
import type { DiskSpaceGuard } from "./admission/disk-space-guard.ts";
import type { SubmissionService } from "./admission/submission-service.ts";
import type { CredentialManager } from "./credentials/credential-manager.ts";
import type { LiveJobRegistry } from "./jobs/live-jobs.ts";
import type { JobControl } from "./jobs/control.ts";
import type { JobQueryService } from "./jobs/query-service.ts";
import type { LogCollector } from "./logs/collector.ts";
import type { LogStore } from "./logs/log-store.ts";
import type { TrackerMetrics } from "./metrics/metrics.ts";
import type { Autoscaler } from "../autoscale/autoscaler.ts";
import type { Queues } from "./jobs/queues.ts";
import type { TrackerEndpoint } from "./endpoint.ts";
import type { SettingsFile } from "./config/settings-file.ts";
import type { StagingArea } from "./staging/staging-area.ts";
import type { TrackerDatabase } from "./db/tracker-database.ts";
import type { Tracker } from "../tracker/tracker.ts";
import type { WorkerRegistry } from "./workers/registry.ts";

/** A tracker on a network. Each part picks the ones that it needs from those above it. */
export interface Parts {
  log: Log;
  endpoint: TrackerEndpoint;
  settings: SettingsFile;
  disk: DiskSpaceGuard;
  vault: Vault;
  authority: CertificateAuthority;
  store: TrackerDatabase;
  directory: UserStore;
  staging: StagingArea;
  logs: LogStore;
  core: Tracker;
  credentials: CredentialManager;
  workers: WorkerRegistry;
  pools: Autoscaler;
  board: LiveJobRegistry;
  logCollector: LogCollector;
  views: JobQueryService;
  control: JobControl;
  queues: Queues;
  submissions: SubmissionService;
  metrics: TrackerMetrics;
}
