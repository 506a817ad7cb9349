import type { AttemptInfo, CompletionEvent, LogRange, LogReadResult } from "../../protocol/api.ts";

export interface FollowOptions {
  /** Goes on until the job has ended. */
  follow?: boolean;
  signal?: AbortSignal;
}

export interface EventPageOptions extends FollowOptions {
  /** The number of the first event. */
  from: number;
  /** Whether a follower also wants a page when an attempt starts or its logs grow. */
  onEveryChange: boolean;
}

/**
 * What has changed in a job since the previous page. Only a page of fewer than `MAX_PAGE_ITEMS` events is up to
 * date.
 */
export interface AttemptPage {
  events: CompletionEvent[];
  /** The job's maps and reduces that are running. */
  running: AttemptInfo[];
}

/** The attempts and logs of one job, wherever a backend keeps them. `job-logs.ts` puts the logs in order. */
export interface AttemptSource {
  /** Whether some of the job's attempts were never recorded. It is known once the attempts have been read. */
  readonly isPartlyRecorded?: boolean;
  /** Lists the attempts in order of launch, including those of lifecycle tasks. */
  list(): Promise<AttemptInfo[]>;
  eventPages(options: EventPageOptions): AsyncIterable<AttemptPage>;
  /**
   * Answers the first range, and any number of the next ones. An answer may be shorter than its range. The bytes are
   * borrowed until the next call.
   */
  readLogs(ranges: LogRange[], options: FollowOptions): Promise<LogReadResult[]>;
  /** Tells the user why an attempt that has `mayLackStdout` set may have printed more than is known. */
  explainIncompleteStdout(attempt: AttemptInfo): string;
}

/** Yields the ends of a job's maps and reduces, starting at the event numbered `from`. */
export async function* readCompletionEvents(
  source: AttemptSource,
  { from = 0, ...options }: FollowOptions & { from?: number } = {},
): AsyncGenerator<CompletionEvent> {
  for await (const page of source.eventPages({ ...options, from, onEveryChange: false })) yield* page.events;
}
