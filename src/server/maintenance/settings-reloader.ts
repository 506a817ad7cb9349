import { toFailure } from "../../model/errors.ts";
import type { Log } from "../../system/log.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { auditEntry, TRACKER_ACTOR, type Actor } from "../auth/audit.ts";
import { toSchedulingPolicy } from "../config/scheduling-policy.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { WorkerRegistry } from "../workers/registry.ts";

interface SettingsReloaderDependencies {
  log: Log;
  database: TrackerDatabase;
  settings: SettingsFile;
  liveJobs: LiveJobRegistry;
  workers: WorkerRegistry;
  tracker: Tracker;
}

/** Reads the settings file again in a tracker that leads, and updates the services that keep a copy of a setting. */
export class SettingsReloader {
  readonly #deps: SettingsReloaderDependencies;

  constructor(deps: SettingsReloaderDependencies) {
    this.#deps = deps;
  }

  /** Reads and applies the file. If the file is refused, this rejects and the old settings stay. */
  async reload(actor: Actor): Promise<void> {
    const { settings, liveJobs, workers, tracker, database, log } = this.#deps;
    const { workerTimeout } = settings.current;
    settings.reload(liveJobs.busyQueues());
    tracker.configure(toSchedulingPolicy(settings.current));
    if (settings.current.workerTimeout !== workerTimeout) workers.restartTimers();
    log.info({ path: settings.path }, "the settings were read again");
    database.audit(auditEntry(actor, "settings.reload", settings.path));
    await database.flushIgnoringErrors();
  }

  /**
   * Reloads after a signal or a change of the file. No caller waits, so a failure goes to the log and the audit
   * log.
   */
  reloadInBackground(): void {
    const { settings, database, log } = this.#deps;
    this.reload(TRACKER_ACTOR).catch((error: unknown) => {
      const { code, message, remedy } = toFailure(error);
      log.error({ reason: message, remedy }, "the settings file was refused, and the old settings stay");
      database.audit(auditEntry(TRACKER_ACTOR, "settings.reload", settings.path, message, code));
    });
  }
}
