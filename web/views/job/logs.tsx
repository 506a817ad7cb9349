import { useQuery } from "@tanstack/react-query";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import type { AttemptInfo, JobDetails } from "../../../src/protocol/api.ts";
import { isTask, type AttemptId } from "../../../src/model/ids.ts";
import type { LogStream } from "../../../src/protocol/messages.ts";
import { formatBytes } from "../../../src/util/text.ts";
import { oneOf, setParams, useAddress } from "../../data/address.ts";
import { findAttempt, idOf, nameOf, type Attempt } from "../../data/attempts.ts";
import { useAttempt, useTimeline } from "../../data/job.ts";
import { polling } from "../../data/live.ts";
import { queryClient } from "../../data/query-client.ts";
import { call } from "../../data/session.ts";
import { Badge } from "../../parts/basics.tsx";
import { Pick, Search, Switch, type Choices } from "../../parts/filters.tsx";
import { Empty, Loaded, Loading } from "../../parts/states.tsx";
import { Copyable, plainText, Prose } from "../../parts/text.tsx";

const FOLLOW_MS = 700;
/** Of the end of a log. The command reads all of it. */
const KEPT_BYTES = 512_000;
/** Of each of the failed, the running and the rest. The Attempts tab leads to any other. */
const MAX_CHOICES = 100;
const STREAMS = ["stderr", "stdout"] as const;

interface Tail {
  /** Where its bytes start in the log. */
  offset: number;
  bytes: Uint8Array;
  isWhole: boolean;
}

export function Logs({ job }: { job: JobDetails }) {
  const { params } = useAddress();
  const timeline = useTimeline(job);
  const attempts = timeline.data?.attempts ?? [];
  const tasks = attempts.filter(({ task }) => isTask(task));
  const first = (isWanted: (attempt: Attempt) => boolean) => tasks.filter(isWanted).slice(0, MAX_CHOICES);
  const likely = [
    ...attempts.filter(({ state }) => state === "FAILED").slice(0, MAX_CHOICES),
    ...first(({ state }) => state === "RUNNING"),
    ...first(() => true),
  ];
  const given = findAttempt(job.id, attempts, params.attempt);
  const isLoading = !timeline.data || timeline.data.hasMore;
  const chosen =
    given ??
    (isLoading ? undefined : (findAttempt(job.id, attempts, job.failures[0]?.attempt ?? undefined) ?? likely[0]));
  const id = chosen && idOf(job.id, chosen);
  // Once in the address, the choice stays put while other attempts start and end.
  useEffect(() => (id && !given ? setParams({ attempt: id }) : undefined), [id, given]);
  if (!chosen || !id)
    return (
      <div className="card">
        <Loaded answer={timeline}>{() => (isLoading ? <Loading /> : <Empty title="No task has run yet" />)}</Loaded>
      </div>
    );
  const choices: Choices = [...new Set([...likely, chosen])].map((each) => [
    idOf(job.id, each),
    `${nameOf(job.kind, each)}: ${each.state.toLowerCase()} on ${each.worker}`,
  ]);
  return <AttemptLogs job={job} id={id} choices={choices} />;
}

function AttemptLogs({ job, id, choices }: { job: JobDetails; id: AttemptId; choices: Choices }) {
  const answer = useAttempt(job.id, id);
  const info = answer.data;
  const usual = info && info.stderrBytes === 0 && info.stdoutBytes > 0 ? "stdout" : "stderr";
  const stream = oneOf(useAddress().params.stream, STREAMS) ?? usual;
  return (
    <>
      <div className="filters">
        <Pick param="attempt" label="Attempt" choices={choices} />
        <Switch
          param="stream"
          label="Stream"
          usual={usual}
          choices={STREAMS.map((each) => [each, `${each}, ${formatBytes(info?.[`${each}Bytes`] ?? 0)}`])}
        />
        <Search param="search" label="Show only lines with…" />
      </div>
      <Loaded answer={answer}>
        {(attempt) => attempt && <Log key={id + stream} attempt={attempt} stream={stream} />}
      </Loaded>
    </>
  );
}

function useTail(attempt: AttemptInfo, stream: LogStream) {
  const queryKey = [attempt.id, stream];
  return useQuery({
    queryKey,
    structuralSharing: false,
    refetchInterval: polling<Tail>(({ isWhole }) => !isWhole && FOLLOW_MS),
    async queryFn({ signal }): Promise<Tail> {
      const earlier = queryClient.getQueryData<Tail>(queryKey) ?? { offset: 0, bytes: new Uint8Array() };
      const end = earlier.offset + earlier.bytes.length;
      const params = { offset: Math.max(end, attempt[`${stream}Bytes`] - KEPT_BYTES) };
      const { headers, bytes: added } = await call(`/attempts/${attempt.id}/logs/${stream}`, { params, signal });
      if (added.byteLength === 0) return { ...earlier, isWhole: attempt.state !== "RUNNING" };
      const offset = Number(headers.get("howdah-offset"));
      const before = offset === end ? earlier.bytes : new Uint8Array();
      const all = new Uint8Array(before.length + added.byteLength);
      all.set(before);
      all.set(new Uint8Array(added), before.length);
      const bytes = all.slice(-KEPT_BYTES);
      return { offset: offset + added.byteLength - bytes.length, bytes, isWhole: false };
    },
  });
}

function Log({ attempt, stream }: { attempt: AttemptInfo; stream: LogStream }) {
  const answer = useTail(attempt, stream);
  const isRunning = attempt.state === "RUNNING";
  return (
    <div className="card">
      <div className="row">
        <Badge state={attempt.state} />
        <span className="grow muted">
          {attempt.failure ? (
            <Prose text={attempt.failure.message} />
          ) : (
            attempt.status || (isRunning && "New lines appear as they are written.")
          )}
        </span>
      </div>
      <Loaded answer={answer}>
        {({ offset, bytes }) => (
          <>
            {bytes.length > 0 ? (
              <Lines bytes={bytes} label={`The ${stream} of ${attempt.id}`} />
            ) : (
              <Empty title={`It ${isRunning ? "has written" : "wrote"} nothing to ${stream}`} />
            )}
            {offset > 0 && (
              <div>
                <h3>The first {formatBytes(offset)} are not shown. To read all that is kept:</h3>
                <Copyable text={`howdah job logs ${attempt.id}`} what="the command" />
              </div>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

/** It keeps to the end, until the reader scrolls away from there. */
function Lines({ bytes, label }: { bytes: Uint8Array; label: string }) {
  const word = useAddress().params.search?.toLowerCase();
  const box = useRef<HTMLPreElement>(null);
  const [follows, setFollows] = useState(true);
  const [held, setHeld] = useState(bytes);
  if (follows && held !== bytes) setHeld(bytes);
  const whole = plainText(new TextDecoder().decode(held));
  const text = word
    ? whole
        .split("\n")
        .filter((line) => line.toLowerCase().includes(word))
        .join("\n") || "No line matches."
    : whole;
  useLayoutEffect(() => {
    if (follows) box.current!.scrollTop = box.current!.scrollHeight;
  }, [text, follows]);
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
          setFollows(scrollHeight - scrollTop - clientHeight < 20)
        }
      >
        {text}
      </pre>
      {!follows && (
        <button className="primary follow" onClick={() => setFollows(true)}>
          {held === bytes ? "Go to the end" : "Show new lines"}
        </button>
      )}
    </div>
  );
}
