// Hooks that load one job's data, from the tracker or from the embedded report.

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
/** Each step of a pipeline is polled separately, so a longer pipeline is polled less often. */
const POLL_MS_PER_STEP = 100;
/** A timeline's pages are fetched for this long between renders, since a render takes longer than a fetch. */
const PAGE_BATCH_MS = 700;

export interface JobTimeline {
  /** In order of launch. */
  attempts: TimelineAttempt[];
  /** The time at which the running attempts were last seen running. */
  nowMs: number;
  /** For an array, the user's index of each task. */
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

/** Loads a pipeline's steps, in order. A step is undefined if it has left the history, or the user may not see it. */
export function useSteps({ steps }: JobDetails): (JobDetails | undefined)[] {
  const queries = steps.map(({ job }) => ({
    ...jobQuery(job, Math.max(POLL_MS, POLL_MS_PER_STEP * steps.length)),
    enabled: !embeddedReport || !!findReportSnapshot(job),
  }));
  return useQueries({ queries }).map(({ data }) => data);
}

/** Polls one of a job's sub-resources. The query's key changes when the job ends, which fetches the final value. */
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
/** The answer of `job why`. Its codes are plain strings, because later releases may add more. */
export const useDelayReasons = (job: JobDetails) =>
  useJobSubresource<{ code: string; text: string }[]>(
    job,
    "why",
    embeddedReport || isFinalState(job.state) ? [] : undefined,
    2 * POLL_MS,
  );

/** Loads a job's attempts incrementally. A large job is shown while its pages are still arriving. */
export function useTimeline({ id }: JobDetails): ApiQuery<JobTimeline> {
  const queryKey = [id, "timeline"];
  return useQuery({
    queryKey,
    structuralSharing: false,
    // While pages remain, the next fetch follows at once. An interval of 0 would turn polling off.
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
      let lastPage: TimelinePage | undefined;
      do {
        const params = (lastPage ?? previous)?.next;
        lastPage = await callApiJson<TimelinePage>(`/jobs/${id}/timeline`, { params, signal });
        pages.push(lastPage);
      } while (lastPage.hasMore && performance.now() < untilMs);
      const rows = pages.flatMap((page) => page.rows);
      const { next, hasMore, nowMs } = lastPage;
      const indexes = previous?.indexes ?? expandIndexRanges(pages[0]!.indexes ?? []);
      const attempts = previous && rows.length === 0 ? previous.attempts : [...(previous?.attempts ?? [])];
      for (const row of rows) attempts[row[0]] = toTimelineAttempt(row, indexes);
      return { attempts, indexes, next, hasMore, nowMs, isFinal: hadEnded };
    },
  });
}

/** Loads one attempt. A report has only the failed attempts, and gives null for any other. */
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
