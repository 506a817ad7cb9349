// One job, from the tracker or from the report that this page is part of.

import { keepPreviousData, queryOptions, useQueries, useQuery } from "@tanstack/react-query";
import type { AttemptInfo, JobDetails } from "../../src/protocol/api.ts";
import type { JobId } from "../../src/model/ids.ts";
import { allIndexes } from "../../src/model/indexes.ts";
import type { JobRights, Partitions, Setting, TimelinePage } from "../../src/protocol/insight.ts";
import { isFinal } from "../../src/model/status.ts";
import { attemptIn, type Attempt } from "./attempts.ts";
import { polling, type Answer } from "./live.ts";
import { queryClient } from "./query-client.ts";
import { report, snapshotOf } from "./report.ts";
import { callJson } from "./session.ts";

const LIVE_MS = 1000;
const CALM_MS = 3000;
/** Drawing after every page would take longer than fetching them. */
const GATHER_MS = 700;

export interface Timeline {
  /** In order of launch. */
  attempts: Attempt[];
  /** When those that run were last seen to. */
  nowMs: number;
  /** Of an array, by task. */
  indexes: number[];
  next?: TimelinePage["next"];
  hasMore: boolean;
  isFinal: boolean;
}

const jobQuery = (id: JobId, everyMs: number) =>
  queryOptions({
    queryKey: [id],
    queryFn: ({ signal }) => snapshotOf(id)?.details ?? callJson<JobDetails>(`/jobs/${id}`, { signal }),
    refetchInterval: polling<JobDetails>(({ state }) => !isFinal(state) && everyMs),
  });

export const useJob = (id: JobId): Answer<JobDetails> => useQuery(jobQuery(id, LIVE_MS));

/** In the order of a pipeline's steps. A step may be missing: it may have left history, or be another's. */
export function useSteps({ steps }: JobDetails): (JobDetails | undefined)[] {
  const queries = steps.map(({ job }) => ({
    ...jobQuery(job, Math.max(LIVE_MS, 100 * steps.length)),
    enabled: !report || !!snapshotOf(job),
  }));
  return useQueries({ queries }).map(({ data }) => data);
}

/** It is asked for once more when the job has ended. */
function usePart<T>(
  { id, state }: JobDetails,
  part: string,
  inReport: T | undefined,
  everyMs: number | false,
): Answer<T> {
  return useQuery({
    queryKey: [id, part, isFinal(state)],
    queryFn: ({ signal }) => inReport ?? callJson<T>(`/jobs/${id}/${part}`, { signal }),
    refetchInterval: polling<T>(() => !isFinal(state) && everyMs),
    placeholderData: keepPreviousData,
  });
}

const NO_RIGHTS = { mayModify: false, mayRerun: false, rerunObstacle: null };

export const usePartitions = (job: JobDetails) =>
  usePart<Partitions>(job, "partitions", snapshotOf(job.id)?.partitions, job.reduces.tasks > 0 && CALM_MS);
export const useSettings = (job: JobDetails) =>
  usePart<Setting[]>(job, "settings", snapshotOf(job.id)?.settings, false);
export const useRights = (job: JobDetails) =>
  usePart<JobRights>(job, "rights", report ? NO_RIGHTS : undefined, false);
/** Later releases may add codes. */
export const useReasons = (job: JobDetails) =>
  usePart<{ code: string; text: string }[]>(job, "why", report || isFinal(job.state) ? [] : undefined, 2 * LIVE_MS);

/** Each answer brings only what has changed, and a large job is shown while its pages still arrive. */
export function useTimeline({ id }: JobDetails): Answer<Timeline> {
  const queryKey = [id, "timeline"];
  return useQuery({
    queryKey,
    structuralSharing: false,
    refetchInterval: polling<Timeline>((timeline) => (timeline.hasMore ? 1 : !timeline.isFinal && LIVE_MS)),
    async queryFn({ signal }): Promise<Timeline> {
      if (report) {
        const indexes = allIndexes(snapshotOf(id)!.indexes ?? []);
        const attempts = snapshotOf(id)!.timeline.map((row) => attemptIn(row, indexes));
        return { attempts, indexes, nowMs: report.writtenAtMs, hasMore: false, isFinal: true };
      }
      const earlier = queryClient.getQueryData<Timeline>(queryKey);
      const hadEnded = isFinal(queryClient.getQueryData<JobDetails>([id])?.state ?? "RUNNING");
      const pages: TimelinePage[] = [];
      const untilMs = performance.now() + (earlier ? GATHER_MS : 0);
      do
        pages.push(
          await callJson<TimelinePage>(`/jobs/${id}/timeline`, { params: (pages.at(-1) ?? earlier)?.next, signal }),
        );
      while (pages.at(-1)!.hasMore && performance.now() < untilMs);
      const [rows, { next, hasMore, nowMs }] = [pages.flatMap((page) => page.rows), pages.at(-1)!];
      const indexes = earlier?.indexes ?? allIndexes(pages[0]!.indexes ?? []);
      const attempts = earlier && rows.length === 0 ? earlier.attempts : [...(earlier?.attempts ?? [])];
      for (const row of rows) attempts[row[0]] = attemptIn(row, indexes);
      return { attempts, indexes, next, hasMore, nowMs, isFinal: hadEnded };
    },
  });
}

/** Null in a report that does not have it. */
export function useAttempt(job: JobId, id: string): Answer<AttemptInfo | null> {
  return useQuery({
    queryKey: [id],
    queryFn: ({ signal }) =>
      report
        ? (snapshotOf(job)!.failedAttempts.find((attempt) => attempt.id === id) ?? null)
        : callJson<AttemptInfo>(`/attempts/${id}`, { signal }),
    refetchInterval: polling<AttemptInfo | null>((attempt) => attempt?.state === "RUNNING" && LIVE_MS),
  });
}
