import { toFailure } from "../../model/errors.ts";
import { act, THE_TRACKER, type Actor } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { policyOf } from "./policy.ts";

/** If this rejects, the settings are as they were. */
export async function reloadSettings(
  actor: Actor,
  { settings, board, workers, core, store, log }: Parts,
): Promise<void> {
  const { workerTimeout } = settings.current;
  settings.reload(board.busyQueues());
  core.configure(policyOf(settings.current));
  if (settings.current.workerTimeout !== workerTimeout) workers.restartTimers();
  log.info({ path: settings.path }, "the settings were read again");
  store.audit(act(actor, "settings.reload", settings.path));
  await store.settled();
}

/** For when there is nobody to tell but the logs. */
export function reloadUnasked(parts: Parts): void {
  reloadSettings(THE_TRACKER, parts).catch((error: unknown) => {
    const { code, message, remedy } = toFailure(error);
    parts.log.error({ reason: message, remedy }, "the settings file was refused, and the old settings stay");
    parts.store.audit(act(THE_TRACKER, "settings.reload", parts.settings.path, message, code));
  });
}
