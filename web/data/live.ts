// Answers that keep themselves fresh. A tab that is out of sight asks for nothing.

import { keepPreviousData, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import type { Params } from "./address.ts";
import { now, type ApiError } from "./http.ts";
import { report } from "./report.ts";
import { callJson } from "./session.ts";

const RETRY_MS = 2000;

export type Answer<T> = UseQueryResult<T>;

/** For `refetchInterval`. With false, the answer will not change any more. */
export function polling<T>(pauseMs: (data: T) => number | false) {
  return ({
    state: { data, error },
  }: {
    state: { data: T | undefined; error: ApiError | null };
  }): number | false => {
    if (error) return error.isPassing && RETRY_MS;
    return !report && data !== undefined && pauseMs(data);
  };
}

/** While the parameters change, the answer for the earlier ones stays on the screen. */
export function useApi<T>(path: string, params: Params, everyMs: number | false): Answer<T> {
  return useQuery({
    queryKey: [path, params],
    queryFn: ({ signal }) => callJson<T>(path, { params, signal }),
    refetchInterval: polling<T>(() => everyMs),
    placeholderData: keepPreviousData,
  });
}

/** In a report, time stands still. */
export function useNow(): number {
  const [nowMs, setNow] = useState(now);
  useEffect(() => {
    const timer = report ? undefined : setInterval(() => setNow(now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return report?.writtenAtMs ?? nowMs;
}
