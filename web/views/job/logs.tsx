import { useQuery } from "@tanstack/react-query";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import type { AttemptInfo } from "../../../src/protocol/api.ts";
import type { JobDetails } from "../../../src/model/job-status.ts";
import { isMapOrReduce, type AttemptId } from "../../../src/model/ids.ts";
import type { LogStream } from "../../../src/protocol/messages.ts";
import { formatBytes } from "../../../src/util/text.ts";
import { matchChoice, setQueryParams, useRoute } from "../../data/router.ts";
import { findAttempt, timelineAttemptId, formatAttemptName, type TimelineAttempt } from "../../data/attempts.ts";
import { useAttempt, useTimeline } from "../../data/job-queries.ts";
import { pollInterval } from "../../data/polling.ts";
import { queryClient } from "../../data/query-client.ts";
import { callApi } from "../../data/session.ts";
import { StateBadge } from "../../components/primitives.tsx";
import { SelectFilter, SearchFilter, ToggleFilter, type FilterChoices } from "../../components/filters.tsx";
import { EmptyState, QueryContent, Loading } from "../../components/placeholders.tsx";
import { CopyableText, stripTerminalCodes, RichText } from "../../components/text.tsx";

const FOLLOW_POLL_MS = 700;
/** How much of the end of a log the page shows. `howdah job logs` reads all of it. */
const MAX_TAIL_BYTES = 512_000;
/** How many failed, running and other attempts the menu lists, each. The Attempts tab links to the rest. */
const MAX_CHOICES = 100;
const STREAMS = ["stderr", "stdout"] as const;

interface LogTail {
  /** The position in the log at which `bytes` starts. */
  offset: number;
  bytes: Uint8Array;
  isComplete: boolean;
}

export function LogsTab({ job }: { job: JobDetails }) {
  const { params } = useRoute();
  const timeline = useTimeline(job);
  const attempts = timeline.data?.attempts ?? [];
  const tasks = attempts.filter(({ task }) => isMapOrReduce(task));
  const first = (isWanted: (attempt: TimelineAttempt) => boolean) => tasks.filter(isWanted).slice(0, MAX_CHOICES);
  const candidates = [
    ...attempts.filter(({ state }) => state === "FAILED").slice(0, MAX_CHOICES),
    ...first(({ state }) => state === "RUNNING"),
    ...first(() => true),
  ];
  const given = findAttempt(job.id, attempts, params.attempt);
  const isLoading = !timeline.data || timeline.data.hasMore;
  const chosen =
    given ??
    (isLoading
      ? undefined
      : (findAttempt(job.id, attempts, job.failures[0]?.attempt ?? undefined) ?? candidates[0]));
  const id = chosen && timelineAttemptId(job.id, chosen);
  // The default choice is written to the URL, so that it does not change as other attempts start and end.
  useEffect(() => {
    if (id && !given) setQueryParams({ attempt: id });
  }, [id, given]);
  if (!chosen || !id)
    return (
      <div className="card">
        <QueryContent query={timeline}>
          {() => (isLoading ? <Loading /> : <EmptyState title="No task has run yet" />)}
        </QueryContent>
      </div>
    );
  const choices: FilterChoices = [...new Set([...candidates, chosen])].map((each) => [
    timelineAttemptId(job.id, each),
    `${formatAttemptName(job.kind, each)}: ${each.state.toLowerCase()} on ${each.worker}`,
  ]);
  return <AttemptLogs job={job} id={id} choices={choices} />;
}

function AttemptLogs({ job, id, choices }: { job: JobDetails; id: AttemptId; choices: FilterChoices }) {
  const query = useAttempt(job.id, id);
  const info = query.data;
  const defaultStream = info && info.stderrBytes === 0 && info.stdoutBytes > 0 ? "stdout" : "stderr";
  const stream = matchChoice(useRoute().params.stream, STREAMS) ?? defaultStream;
  return (
    <>
      <div className="filters">
        <SelectFilter param="attempt" label="Attempt" choices={choices} />
        <ToggleFilter
          param="stream"
          label="Stream"
          defaultValue={defaultStream}
          choices={STREAMS.map((each) => [each, `${each}, ${formatBytes(info?.[`${each}Bytes`] ?? 0)}`])}
        />
        <SearchFilter param="search" label="Show only lines with…" />
      </div>
      <QueryContent query={query}>
        {(attempt) => attempt && <LogCard key={id + stream} attempt={attempt} stream={stream} />}
      </QueryContent>
    </>
  );
}

function useLogTail(attempt: AttemptInfo, stream: LogStream) {
  const queryKey = [attempt.id, stream];
  return useQuery({
    queryKey,
    structuralSharing: false,
    refetchInterval: pollInterval<LogTail>(({ isComplete }) => !isComplete && FOLLOW_POLL_MS),
    async queryFn({ signal }): Promise<LogTail> {
      const earlier = queryClient.getQueryData<LogTail>(queryKey) ?? { offset: 0, bytes: new Uint8Array() };
      const end = earlier.offset + earlier.bytes.length;
      const params = { offset: Math.max(end, attempt[`${stream}Bytes`] - MAX_TAIL_BYTES) };
      const { headers, bytes: added } = await callApi(`/attempts/${attempt.id}/logs/${stream}`, { params, signal });
      if (added.byteLength === 0) return { ...earlier, isComplete: attempt.state !== "RUNNING" };
      const offset = Number(headers.get("howdah-offset"));
      const before = offset === end ? earlier.bytes : new Uint8Array();
      const all = new Uint8Array(before.length + added.byteLength);
      all.set(before);
      all.set(new Uint8Array(added), before.length);
      const bytes = all.slice(-MAX_TAIL_BYTES);
      return { offset: offset + added.byteLength - bytes.length, bytes, isComplete: false };
    },
  });
}

function LogCard({ attempt, stream }: { attempt: AttemptInfo; stream: LogStream }) {
  const query = useLogTail(attempt, stream);
  const isRunning = attempt.state === "RUNNING";
  return (
    <div className="card">
      <div className="row">
        <StateBadge state={attempt.state} />
        <span className="grow muted">
          {attempt.failure ? (
            <RichText text={attempt.failure.message} />
          ) : (
            attempt.status || (isRunning && "New lines appear as they are written.")
          )}
        </span>
      </div>
      <QueryContent query={query}>
        {({ offset, bytes }) => (
          <>
            {bytes.length > 0 ? (
              <LogLines bytes={bytes} label={`The ${stream} of ${attempt.id}`} />
            ) : (
              <EmptyState title={`It ${isRunning ? "has written" : "wrote"} nothing to ${stream}`} />
            )}
            {offset > 0 && (
              <div>
                <h3>The first {formatBytes(offset)} are not shown. To read all that is kept:</h3>
                <CopyableText text={`howdah job logs ${attempt.id}`} what="the command" />
              </div>
            )}
          </>
        )}
      </QueryContent>
    </div>
  );
}

/** Shows a log and follows its end, until the reader scrolls up. */
function LogLines({ bytes, label }: { bytes: Uint8Array; label: string }) {
  const searchText = useRoute().params.search?.toLowerCase();
  const box = useRef<HTMLPreElement>(null);
  const [isFollowing, setIsFollowing] = useState(true);
  const [shownBytes, setShownBytes] = useState(bytes);
  if (isFollowing && shownBytes !== bytes) setShownBytes(bytes);
  const whole = stripTerminalCodes(new TextDecoder().decode(shownBytes));
  const text = searchText
    ? whole
        .split("\n")
        .filter((line) => line.toLowerCase().includes(searchText))
        .join("\n") || "No line matches."
    : whole;
  useLayoutEffect(() => {
    if (isFollowing) box.current!.scrollTop = box.current!.scrollHeight;
  }, [text, isFollowing]);
  return (
    <div className="chart">
      <pre
        ref={box}
        className="output log"
        role="log"
        aria-live="off"
        aria-label={label}
        tabIndex={0}
        onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) =>
          setIsFollowing(scrollHeight - scrollTop - clientHeight < 20)
        }
      >
        {text}
      </pre>
      {!isFollowing && (
        <button className="primary follow" onClick={() => setIsFollowing(true)}>
          {shownBytes === bytes ? "Go to the end" : "Show new lines"}
        </button>
      )}
    </div>
  );
}
