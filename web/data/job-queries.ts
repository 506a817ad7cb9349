// One job, from the tracker or from the report that this page is part of.

import { keepPreviousData, queryOptions, useQueries, useQuery } from "@tanstack/react-query";
import type { AttemptInfo } from "../../src/protocol/api.ts";
import type { JobId } from "../../src/model/ids.ts";
import { expandIndexRanges } from "../../src/model/array-indexes.ts";
import type {
  JobPermissions,
  PartitionStats,
  JobSetting,
  TimelinePage,
} from "../../src/protocol/schemas/monitoring.ts";
import { isFinalState, type JobDetails } from "../../src/model/job-status.ts";
import { toTimelineAttempt, type TimelineAttempt } from "./attempts.ts";
import { pollInterval, type ApiQuery } from "./polling.ts";
import { queryClient } from "./query-client.ts";
import { embeddedReport, findReportSnapshot } from "./embedded-report.ts";
import { callApiJson } from "./session.ts";

const POLL_MS = 1000;
const SLOW_POLL_MS = 3000;
/** Drawing after every page would take longer than fetching them. */
const PAGE_BATCH_MS = 700;

export interface JobTimeline {
  /** In order of launch. */
  attempts: TimelineAttempt[];
  /** When those that run were last seen to. */
  nowMs: number;
  /** Of an array, by task. */
  indexes: number[];
  next?: TimelinePage["next"];
  hasMore: boolean;
  isFinal: boolean;
}

const jobQuery = (id: JobId, intervalMs: number) =>
  queryOptions({
    queryKey: [id],
    queryFn: ({ signal }) => findReportSnapshot(id)?.details ?? callApiJson<JobDetails>(`/jobs/${id}`, { signal }),
    refetchInterval: pollInterval<JobDetails>(({ state }) => !isFinalState(state) && intervalMs),
  });

export const useJob = (id: JobId): ApiQuery<JobDetails> => useQuery(jobQuery(id, POLL_MS));

/** In the order of a pipeline's steps. A step may be missing: it may have left history, or be another's. */
export function useSteps({ steps }: JobDetails): (JobDetails | undefined)[] {
  const queries = steps.map(({ job }) => ({
    ...jobQuery(job, Math.max(POLL_MS, 100 * steps.length)),
    enabled: !embeddedReport || !!findReportSnapshot(job),
  }));
  return useQueries({ queries }).map(({ data }) => data);
}

/** It is asked for once more when the job has ended. */
function useJobSubresource<T>(
  { id, state }: JobDetails,
  subresource: string,
  inReport: T | undefined,
  intervalMs: number | false,
): ApiQuery<T> {
  return useQuery({
    queryKey: [id, subresource, isFinalState(state)],
    queryFn: ({ signal }) => inReport ?? callApiJson<T>(`/jobs/${id}/${subresource}`, { signal }),
    refetchInterval: pollInterval<T>(() => !isFinalState(state) && intervalMs),
    placeholderData: keepPreviousData,
  });
}

const NO_PERMISSIONS = { mayModify: false, mayRerun: false, rerunObstacle: null };

export const usePartitions = (job: JobDetails) =>
  useJobSubresource<PartitionStats>(
    job,
    "partitions",
    findReportSnapshot(job.id)?.partitions,
    job.reduces.tasks > 0 && SLOW_POLL_MS,
  );
export const useJobSettings = (job: JobDetails) =>
  useJobSubresource<JobSetting[]>(job, "settings", findReportSnapshot(job.id)?.settings, false);
export const useJobPermissions = (job: JobDetails) =>
  useJobSubresource<JobPermissions>(job, "rights", embeddedReport ? NO_PERMISSIONS : undefined, false);
/** Later releases may add codes. */
export const useDelayReasons = (job: JobDetails) =>
  useJobSubresource<{ code: string; text: string }[]>(
    job,
    "why",
    embeddedReport || isFinalState(job.state) ? [] : undefined,
    2 * POLL_MS,
  );

/** Each answer brings only what has changed, and a large job is shown while its pages still arrive. */
export function useTimeline({ id }: JobDetails): ApiQuery<JobTimeline> {
  const queryKey = [id, "timeline"];
  return useQuery({
    queryKey,
    structuralSharing: false,
    refetchInterval: pollInterval<JobTimeline>((timeline) => (timeline.hasMore ? 1 : !timeline.isFinal && POLL_MS)),
    async queryFn({ signal }): Promise<JobTimeline> {
      if (embeddedReport) {
        const indexes = expandIndexRanges(findReportSnapshot(id)!.indexes ?? []);
        const attempts = findReportSnapshot(id)!.timeline.map((row) => toTimelineAttempt(row, indexes));
        return { attempts, indexes, nowMs: embeddedReport.writtenAtMs, hasMore: false, isFinal: true };
      }
      const previous = queryClient.getQueryData<JobTimeline>(queryKey);
      const hadEnded = isFinalState(queryClient.getQueryData<JobDetails>([id])?.state ?? "RUNNING");
      const pages: TimelinePage[] = [];
      const untilMs = performance.now() + (previous ? PAGE_BATCH_MS : 0);
      do
        pages.push(
          await callApiJson<TimelinePage>(`/jobs/${id}/timeline`, {
            params: (pages.at(-1) ?? previous)?.next,
            signal,
          }),
        );
      while (pages.at(-1)!.hasMore && performance.now() < untilMs);
      const [rows, { next, hasMore, nowMs }] = [pages.flatMap((page) => page.rows), pages.at(-1)!];
      const indexes = previous?.indexes ?? expandIndexRanges(pages[0]!.indexes ?? []);
      const attempts = previous && rows.length === 0 ? previous.attempts : [...(previous?.attempts ?? [])];
      for (const row of rows) attempts[row[0]] = toTimelineAttempt(row, indexes);
      return { attempts, indexes, next, hasMore, nowMs, isFinal: hadEnded };
    },
  });
}

/** Null in a report that does not have it. */
export function useAttempt(job: JobId, id: string): ApiQuery<AttemptInfo | null> {
  return useQuery({
    queryKey: [id],
    queryFn: ({ signal }) =>
      embeddedReport
        ? (findReportSnapshot(job)!.failedAttempts.find((attempt) => attempt.id === id) ?? null)
        : callApiJson<AttemptInfo>(`/attempts/${id}`, { signal }),
    refetchInterval: pollInterval<AttemptInfo | null>((attempt) => attempt?.state === "RUNNING" && POLL_MS),
  });
}
