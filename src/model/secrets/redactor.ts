// Keeps a job's secrets out of what Howdah says about the job. docs/guides/security.md says what counts as one.

import { createHash } from "node:crypto";
import type { Failure } from "../errors.ts";
import { arrayIndexOfTask } from "../array-indexes.ts";
import { MIN_SECRET_LENGTH, collectJobSecrets } from "./job-secrets.ts";
import type { AttemptEvent } from "../attempts/task-work.ts";
import { findConnectionPasswords, type TextRange } from "./password-patterns.ts";
import { findSecrets, maskRanges, REDACTION_MASK, redactText, type RedactionTextKind } from "./detection.ts";
import type { CommandArgv, JobSpec } from "../spec.ts";
import type { FailureGroup } from "../job-status.ts";

/**
 * The most strings that are searched for in a job's text, counting each spelling of a secret separately. Each costs one
 * search, so a job with more has all of its text hidden.
 */
export const MAX_KNOWN_SECRETS = 2000;
/** A shorter secret is hidden only where it is a whole word. */
const MIN_EMBEDDED_LENGTH = 6;
/** The longest piece of a secret that is looked for where a text was cut. */
const MAX_FRAGMENT_LENGTH = 200;

/** The texts of a job that lists and pages show. Each is optional, because a stored row has only some of them. */
interface JobTexts {
  name?: string;
  taskStatus?: string;
  warnings?: string[];
  failures?: FailureGroup[];
}

export class Redactor {
  readonly #spec: Partial<JobSpec>;
  readonly #parent: Redactor | undefined;
  #secrets: string[] | undefined;

  /** The spec is not searched until there is some text to redact, which for most jobs is never. */
  constructor(spec: Partial<JobSpec>, parent?: Redactor) {
    this.#spec = spec;
    this.#parent = parent;
  }

  /** A task of an array also has the secrets of its item, once that is put into the command. */
  forTask(task: number): Redactor {
    const spec = this.#spec;
    if (spec.kind !== "command" || !spec.command || !spec.indexes || !spec.items) return this;
    const item = spec.items[arrayIndexOfTask(spec.indexes, task) - 1]!;
    const command = spec.command.map((word) => word.replaceAll("{}", () => item)) as CommandArgv;
    return new Redactor({ command }, this);
  }

  redactText(text: string, kind: RedactionTextKind = "message"): string {
    return this.#redact(text, findSecrets(text, kind));
  }

  redactFailure(failure: Failure): Failure {
    const { message, remedy, stderr, stack } = failure;
    return {
      ...failure,
      message: this.redactText(message),
      // A remedy may show a form such as USER:PASSWORD@HOST, so only known secrets are hidden in it.
      remedy: this.#redact(remedy, []),
      ...(stderr !== undefined && { stderr: this.#redactTail(stderr) }),
      ...(stack !== undefined && { stack: this.redactText(stack) }),
    };
  }

  /** A program's stderr passes unchanged, since it is the program's own output and may be no text at all. */
  redactEvent(event: AttemptEvent): AttemptEvent {
    if (event.kind === "warning") return { ...event, text: this.redactText(event.text) };
    if (event.kind === "ended" && event.outcome.kind === "failed")
      return { ...event, outcome: { ...event.outcome, failure: this.redactFailure(event.outcome.failure) } };
    if (event.kind !== "progress") return event;
    const { status, stderrTail, waitsFor } = event.progress;
    const progress = {
      ...event.progress,
      status: this.#redactStatus(status),
      stderrTail: this.#redactTail(stderrTail),
    };
    return {
      ...event,
      progress: waitsFor === undefined ? progress : { ...progress, waitsFor: this.redactText(waitsFor) },
    };
  }

  /** Redacts a job that release 0.1 stored, because that release redacted nothing. */
  redactStoredJob<Job extends JobTexts>(job: Job): Job {
    const { name, taskStatus, warnings, failures } = job;
    const redactGroup = (group: FailureGroup) => ({
      ...group,
      failure: this.redactStoredFailure(group.failure),
      where: this.redactText(group.where, "output"),
    });
    return {
      ...job,
      ...(name !== undefined && { name: this.redactText(name, "command") }),
      ...(taskStatus !== undefined && { taskStatus: this.#redactStatus(taskStatus) }),
      ...(warnings && { warnings: warnings.map((warning) => this.redactText(warning)) }),
      ...(failures && { failures: failures.map(redactGroup) }),
    };
  }

  /** Redacts a failure that release 0.1 stored. Its message may quote a command, between backticks. */
  redactStoredFailure(failure: Failure): Failure {
    const redacted = this.redactFailure(failure);
    return { ...redacted, message: redacted.message.replace(/`.*`/s, (command) => redactText(command, "command")) };
  }

  /** A status line may have been cut short in the middle of a secret. */
  #redactStatus(text: string): string {
    return this.#redact(text, findSecrets(text, "output"), (secret) => fragmentBefore(text, text.length, secret));
  }

  /** The tail of a stream may have lost its start, and its last line may be unfinished. */
  #redactTail(text: string): string {
    return this.#redact(text, findSecrets(text, "output"), (secret) => [
      ...fragmentAtStart(text, secret),
      ...fragmentBefore(text, text.length, secret),
    ]);
  }

  #knownSecrets(): string[] {
    this.#secrets ??= collectJobSecrets({ ...this.#spec, stores: undefined });
    // A store's credentials are renewed while the job runs.
    const credentials = collectJobSecrets({ stores: this.#spec.stores });
    return [...this.#secrets, ...credentials, ...(this.#parent ? this.#parent.#knownSecrets() : [])];
  }

  /** Hides the known secrets, and the ranges that were `recognised` by their names or forms. */
  #redact(
    text: string,
    recognised: TextRange[],
    findFragments: (secret: string) => TextRange[] = () => [],
  ): string {
    if (text === "") return text;
    const secrets = this.#knownSecrets();
    if (secrets.length > MAX_KNOWN_SECRETS) return REDACTION_MASK;
    const cuts = findOccurrences("…", text).slice(0, 10);
    const ranges = secrets.flatMap((secret) => [
      ...findOccurrences(secret, text).filter(
        (range) => secret.length >= MIN_EMBEDDED_LENGTH || isWholeWord(text, range),
      ),
      ...cuts.flatMap(({ start }) => fragmentBefore(text, start, secret)),
      ...findFragments(secret),
    ]);
    return maskRanges(text, [...ranges, ...recognised]);
  }
}

const redactors = new WeakMap<JobSpec, Redactor>();

/** Returns the same redactor for the same spec, so that the spec is searched only once. */
export function getRedactor(spec: JobSpec): Redactor {
  const redactor = redactors.get(spec) ?? new Redactor(spec);
  redactors.set(spec, redactor);
  return redactor;
}

/** The name that lists and pages show. A command's default name is its program, which saves searching the spec. */
export function redactedJobName(spec: JobSpec): string {
  const isPlainProgram = spec.kind === "command" && spec.name === spec.command[0] && /^[\w./-]*$/.test(spec.name);
  return isPlainProgram ? spec.name : getRedactor(spec).redactText(spec.name, "command");
}

/**
 * An idempotency key as it is stored and shown. If a connection string's password has to be hidden in the key, a
 * digest is appended, so that different keys stay different.
 */
export function redactIdempotencyKey(key: string): string {
  const hidden = maskRanges(key, findConnectionPasswords(key));
  return hidden === key ? key : `${hidden}#${createHash("sha256").update(key).digest("hex").slice(0, 16)}`;
}

function findOccurrences(wanted: string, text: string): TextRange[] {
  const ranges = [];
  for (let start = text.indexOf(wanted); start >= 0; start = text.indexOf(wanted, start + wanted.length))
    ranges.push({ start, end: start + wanted.length });
  return ranges;
}

const isWholeWord = (text: string, { start, end }: TextRange) =>
  !/[a-z\d]/i.test(text.charAt(start - 1) + text.charAt(end));

/** The start of a secret, if the text was cut at `end` in the middle of it. */
function fragmentBefore(text: string, end: number, secret: string): TextRange[] {
  const earliest = Math.max(end - Math.min(secret.length, MAX_FRAGMENT_LENGTH), 0);
  const window = text.slice(earliest, end);
  const head = secret.slice(0, MIN_SECRET_LENGTH);
  for (let at = window.indexOf(head); at >= 0; at = window.indexOf(head, at + 1))
    if (secret.startsWith(window.slice(at))) return [{ start: earliest + at, end }];
  return [];
}

/** The end of a secret, if the text starts in the middle of it. */
function fragmentAtStart(text: string, secret: string): TextRange[] {
  if (text.length < MIN_SECRET_LENGTH) return [];
  const head = text.slice(0, MIN_SECRET_LENGTH);
  for (let at = secret.indexOf(head); at >= 0; at = secret.indexOf(head, at + 1))
    if (text.startsWith(secret.slice(at))) return [{ start: 0, end: secret.length - at }];
  return [];
}
