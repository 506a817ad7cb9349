import { toFailure } from "../../model/errors.ts";
import { auditEntry, TRACKER_ACTOR, type Actor } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { toSchedulingPolicy } from "./scheduling-policy.ts";

/** If this rejects, the settings are as they were. */
export async function reloadSettings(
  actor: Actor,
  { settings, board, workers, core, store, log }: Parts,
): Promise<void> {
  const { workerTimeout } = settings.current;
  settings.reload(board.busyQueues());
  core.configure(toSchedulingPolicy(settings.current));
  if (settings.current.workerTimeout !== workerTimeout) workers.restartTimers();
  log.info({ path: settings.path }, "the settings were read again");
  store.audit(auditEntry(actor, "settings.reload", settings.path));
  await store.flushIgnoringErrors();
}

/** For when there is nobody to tell but the logs. */
export function reloadSettingsInBackground(parts: Parts): void {
  reloadSettings(TRACKER_ACTOR, parts).catch((error: unknown) => {
    const { code, message, remedy } = toFailure(error);
    parts.log.error({ reason: message, remedy }, "the settings file was refused, and the old settings stay");
    parts.store.audit(auditEntry(TRACKER_ACTOR, "settings.reload", parts.settings.path, message, code));
  });
}
