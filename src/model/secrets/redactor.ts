// Keeps a job's secrets out of what Howdah says about the job. docs/guides/security.md says what counts as one.

import { createHash } from "node:crypto";
import type { Failure } from "../errors.ts";
import { indexOfTask } from "../indexes.ts";
import { MIN_SECRET_LENGTH, secretsOf } from "./job-secrets.ts";
import type { AttemptNews } from "../../protocol/messages.ts";
import { findConnectionPasswords, type Range } from "./password-forms.ts";
import { findSecrets, mask, MASK, redactText, type TextKind } from "./recognition.ts";
import type { Command, JobSpec } from "../spec.ts";
import type { FailureGroup } from "../status.ts";

/** Each text is searched once for each spelling of each secret. Of a job that has more, all text is hidden. */
export const MAX_KNOWN_SECRETS = 2000;
/** A shorter secret is hidden only where it is a whole word. */
const MIN_EMBEDDED_LENGTH = 6;
/** The longest piece of a secret that is looked for where a text was cut. */
const MAX_FRAGMENT_LENGTH = 200;

/** The texts of a job that lists and pages show. Each is optional, since a stored row has only some. */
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
    const item = spec.items[indexOfTask(spec.indexes, task) - 1]!;
    const command = spec.command.map((word) => word.replaceAll("{}", () => item)) as Command;
    return new Redactor({ command }, this);
  }

  text(text: string, kind: TextKind = "message"): string {
    return this.#redact(text, findSecrets(text, kind));
  }

  failure(failure: Failure): Failure {
    const { message, remedy, stderr, stack } = failure;
    return {
      ...failure,
      message: this.text(message),
      // A remedy may show a form such as USER:PASSWORD@HOST, so only known secrets are hidden in it.
      remedy: this.#redact(remedy, []),
      ...(stderr !== undefined && { stderr: this.#tail(stderr) }),
      ...(stack !== undefined && { stack: this.text(stack) }),
    };
  }

  /** A program's stderr passes unchanged, since it is the program's own output and may be no text at all. */
  news(news: AttemptNews): AttemptNews {
    if (news.kind === "warning") return { ...news, text: this.text(news.text) };
    if (news.kind === "ended" && news.outcome.kind === "failed")
      return { ...news, outcome: { ...news.outcome, failure: this.failure(news.outcome.failure) } };
    if (news.kind !== "progress") return news;
    const { status, stderrTail, waitsFor } = news.progress;
    const progress = { ...news.progress, status: this.#status(status), stderrTail: this.#tail(stderrTail) };
    return {
      ...news,
      progress: waitsFor === undefined ? progress : { ...progress, waitsFor: this.text(waitsFor) },
    };
  }

  /** For what release 0.1 stored, which redacted nothing. */
  storedJob<Job extends JobTexts>(job: Job): Job {
    const { name, taskStatus, warnings, failures } = job;
    const redactGroup = (group: FailureGroup) => ({
      ...group,
      failure: this.storedFailure(group.failure),
      where: this.text(group.where, "output"),
    });
    return {
      ...job,
      ...(name !== undefined && { name: this.text(name, "command") }),
      ...(taskStatus !== undefined && { taskStatus: this.#status(taskStatus) }),
      ...(warnings && { warnings: warnings.map((warning) => this.text(warning)) }),
      ...(failures && { failures: failures.map(redactGroup) }),
    };
  }

  /** Redacts a failure that release 0.1 stored. Its message may quote a command, between backticks. */
  storedFailure(failure: Failure): Failure {
    const redacted = this.failure(failure);
    return { ...redacted, message: redacted.message.replace(/`.*`/s, (command) => redactText(command, "command")) };
  }

  /** A status line may have lost its end. */
  #status(text: string): string {
    return this.#redact(text, findSecrets(text, "output"), (secret) => fragmentBefore(text, text.length, secret));
  }

  /** The tail of a stream may have lost its start, and its last line may be unfinished. */
  #tail(text: string): string {
    return this.#redact(text, findSecrets(text, "output"), (secret) => [
      ...fragmentAtStart(text, secret),
      ...fragmentBefore(text, text.length, secret),
    ]);
  }

  #knownSecrets(): string[] {
    this.#secrets ??= secretsOf({ ...this.#spec, stores: undefined });
    // A store's credentials are renewed while the job runs.
    const credentials = secretsOf({ stores: this.#spec.stores });
    return [...this.#secrets, ...credentials, ...(this.#parent ? this.#parent.#knownSecrets() : [])];
  }

  /** Hides the known secrets, and the ranges that were `recognised` by their names or forms. */
  #redact(text: string, recognised: Range[], findFragments: (secret: string) => Range[] = () => []): string {
    if (text === "") return text;
    const secrets = this.#knownSecrets();
    if (secrets.length > MAX_KNOWN_SECRETS) return MASK;
    const cuts = occurrencesOf("…", text).slice(0, 10);
    const ranges = secrets.flatMap((secret) => [
      ...occurrencesOf(secret, text).filter((range) => secret.length >= MIN_EMBEDDED_LENGTH || isWord(text, range)),
      ...cuts.flatMap(({ start }) => fragmentBefore(text, start, secret)),
      ...findFragments(secret),
    ]);
    return mask(text, [...ranges, ...recognised]);
  }
}

const redactors = new WeakMap<JobSpec, Redactor>();

/** One for each spec, so that a spec is searched once. */
export function redactorOf(spec: JobSpec): Redactor {
  const redactor = redactors.get(spec) ?? new Redactor(spec);
  redactors.set(spec, redactor);
  return redactor;
}

/** The name that lists and pages show. A command's default name is its program, which saves searching the spec. */
export function shownNameOf(spec: JobSpec): string {
  const isPlainProgram = spec.kind === "command" && spec.name === spec.command[0] && /^[\w./-]*$/.test(spec.name);
  return isPlainProgram ? spec.name : redactorOf(spec).text(spec.name, "command");
}

/** An idempotency key as it is stored and shown. If it holds a connection string's password, a digest keeps it distinct without that. */
export function shownKeyOf(key: string): string {
  const hidden = mask(key, findConnectionPasswords(key));
  return hidden === key ? key : `${hidden}#${createHash("sha256").update(key).digest("hex").slice(0, 16)}`;
}

function occurrencesOf(wanted: string, text: string): Range[] {
  const ranges = [];
  for (let start = text.indexOf(wanted); start >= 0; start = text.indexOf(wanted, start + wanted.length))
    ranges.push({ start, end: start + wanted.length });
  return ranges;
}

const isWord = (text: string, { start, end }: Range) => !/[a-z\d]/i.test(text.charAt(start - 1) + text.charAt(end));

/** The start of a secret, if the text was cut at `end` in the middle of it. */
function fragmentBefore(text: string, end: number, secret: string): Range[] {
  const earliest = Math.max(end - Math.min(secret.length, MAX_FRAGMENT_LENGTH), 0);
  const window = text.slice(earliest, end);
  const head = secret.slice(0, MIN_SECRET_LENGTH);
  for (let at = window.indexOf(head); at >= 0; at = window.indexOf(head, at + 1))
    if (secret.startsWith(window.slice(at))) return [{ start: earliest + at, end }];
  return [];
}

/** The end of a secret, if the text starts in the middle of it. */
function fragmentAtStart(text: string, secret: string): Range[] {
  if (text.length < MIN_SECRET_LENGTH) return [];
  const head = text.slice(0, MIN_SECRET_LENGTH);
  for (let at = secret.indexOf(head); at >= 0; at = secret.indexOf(head, at + 1))
    if (text.startsWith(secret.slice(at))) return [{ start: 0, end: secret.length - at }];
  return [];
}
