// Hooks that poll the API. Polling pauses while the browser's tab is hidden.

import { keepPreviousData, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import type { QueryParams } from "./router.ts";
import { trackerNowMs, type ApiError } from "./http.ts";
import { embeddedReport } from "./embedded-report.ts";
import { callApiJson } from "./session.ts";

const RETRY_MS = 2000;

export type ApiQuery<T> = UseQueryResult<T>;

/** Builds a query's `refetchInterval`. `pauseMs` returns false once the data can no longer change. */
export function pollInterval<T>(pauseMs: (data: T) => number | false) {
  return ({
    state: { data, error },
  }: {
    state: { data: T | undefined; error: ApiError | null };
  }): number | false => {
    if (error) return error.isTransient && RETRY_MS;
    return !embeddedReport && data !== undefined && pauseMs(data);
  };
}

/** Polls a route of the API. After `params` change, the earlier answer stays on the screen until the new one comes. */
export function usePolledApi<T>(path: string, params: QueryParams, intervalMs: number | false): ApiQuery<T> {
  return useQuery({
    queryKey: [path, params],
    queryFn: ({ signal }) => callApiJson<T>(path, { params, signal }),
    refetchInterval: pollInterval<T>(() => intervalMs),
    placeholderData: keepPreviousData,
  });
}

/** The current time, updated each second. In a report it is the time at which the report was written. */
export function useNow(): number {
  const [nowMs, setNow] = useState(trackerNowMs);
  useEffect(() => {
    const timer = embeddedReport ? undefined : setInterval(() => setNow(trackerNowMs()), 1000);
    return () => clearInterval(timer);
  }, []);
  return embeddedReport?.writtenAtMs ?? nowMs;
}
