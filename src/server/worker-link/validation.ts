// Parses and validates the messages that a worker sends.

import type { AttemptEvent } from "../../model/attempts/task-work.ts";
import { howdahError, errorMessage, type HowdahError } from "../../model/errors.ts";
import { NAME_PATTERN } from "../../model/name-patterns.ts";
import { describeIssue } from "../../protocol/schemas/common.ts";
import {
  workerToTrackerMessage,
  attemptEvent,
  type HelloMessage,
  type WorkerToTrackerMessage,
} from "../../protocol/schemas/worker-link.ts";
import { LINK_VERSION } from "../../protocol/worker-link.ts";

export function malformedMessageError(problem: string): HowdahError {
  return howdahError(
    "BAD_REQUEST",
    `The worker's message cannot be used: ${problem}.`,
    "Check its options, and that it runs the same release as the tracker.",
  );
}

type UnvalidatedMessage = Partial<Record<keyof HelloMessage, unknown>>;

export function parseJson(data: Buffer): UnvalidatedMessage | null {
  try {
    return JSON.parse(data.toString()) as UnvalidatedMessage | null;
  } catch (error) {
    throw malformedMessageError(errorMessage(error));
  }
}

/** The name and session that a hello gives, as far as they can be read from one that may be invalid. */
export const claimedIdentityOf = ({ name, session }: UnvalidatedMessage) => ({
  name: typeof name === "string" && NAME_PATTERN.test(name) ? name : "",
  session: typeof session === "string" ? session : null,
});

export function validateMessage(json: UnvalidatedMessage | null): WorkerToTrackerMessage {
  // The version is checked first, because another version's hello may not fit the schema at all.
  if (json?.kind === "hello" && json.version !== LINK_VERSION) {
    throw howdahError(
      "JOIN_REFUSED",
      `The worker speaks ${typeof json.version === "number" ? `version ${json.version}` : "another version"} of the link, and the tracker version ${LINK_VERSION}.`,
      "Run the same release of Howdah on both.",
    );
  }
  const parsed = workerToTrackerMessage.safeParse(json);
  if (!parsed.success) throw malformedMessageError(describeIssue(parsed.error.issues));
  return parsed.data;
}

/**
 * Validates an event from a task's runner. An invalid event becomes a failure or a warning of its own attempt, and the
 * worker stays connected.
 */
export function validateAttemptEvent(event: AttemptEvent): AttemptEvent {
  const parsed = attemptEvent.safeParse(event);
  if (parsed.success) return parsed.data;
  const message = `The task's runner sent a report that makes no sense (${describeIssue(parsed.error.issues)}).`;
  if ((event as AttemptEvent | null)?.kind !== "ended") return { kind: "warning", text: message };
  return {
    kind: "ended",
    outcome: { kind: "failed", failure: howdahError("INTERNAL", message, "Please report this.").failure },
  };
}
