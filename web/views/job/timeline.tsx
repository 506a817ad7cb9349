import {
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  type KeyboardEvent,
  type PointerEvent,
} from "react";
import type { JobDetails } from "../../../src/model/job-status.ts";
import { formatPlural } from "../../../src/util/text.ts";
import { setQueryParams, useRoute } from "../../data/router.ts";
import {
  attemptDurationMs,
  findAttempt,
  timelineAttemptId,
  formatAttemptName,
  type TimelineAttempt,
} from "../../data/attempts.ts";
import { formatElapsedMs, toSentenceCase } from "../../data/format.ts";
import type { JobTimeline } from "../../data/job-queries.ts";
import { useTheme } from "../../data/theme.ts";
import { Card, Legend, useElementWidth } from "../../components/primitives.tsx";
import { toFilterChoices, SelectFilter } from "../../components/filters.tsx";
import { Icon } from "../../components/icon.tsx";
import { EmptyState, Loading } from "../../components/placeholders.tsx";
import { AttemptPanel, describePhases } from "./attempt-panel.tsx";
import { findAttemptAt, layOutTimeline, findAdjacentAttempt, type TimeSpan } from "./timeline-layout.ts";
import { gutterWidthOf, paintTimeline } from "./timeline-paint.ts";
import { traitsOf } from "../../../src/model/job-kinds.ts";

const MIN_SPAN_MS = 10;
const MIN_DRAG_PIXELS = 6;
const ZOOM_DEBOUNCE_MS = 200;
const ARROW_KEY_MOVES: Partial<Record<string, [across: number, down: number]>> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export function TimelineCard({ job, timeline }: { job: JobDetails; timeline: JobTimeline | undefined }) {
  if (timeline && timeline.attempts.length > 0) return <TimelineChart job={job} timeline={timeline} />;
  return (
    <Card title="Timeline">
      {timeline ? (
        <EmptyState title={job.finishedAt ? "There are no attempts to show" : "Nothing has run yet"} />
      ) : (
        <Loading />
      )}
    </Card>
  );
}

/** The time span in view. It is written to the URL after a pause, since browsers limit how often the URL may change. */
function useZoom(whole: TimeSpan) {
  const { from, to } = useRoute().params;
  const [pendingSpan, setPendingSpan] = useState<TimeSpan | null>(null);
  const originMs = whole[0];
  const lengthMs = whole[1] - whole[0];
  useEffect(() => {
    if (!pendingSpan) return undefined;
    const timer = setTimeout(() => {
      setQueryParams({ from: Math.round(pendingSpan[0] - originMs), to: Math.round(pendingSpan[1] - originMs) });
      setPendingSpan(null);
    }, ZOOM_DEBOUNCE_MS);
    return () => clearTimeout(timer);
  }, [pendingSpan, originMs]);
  const isGiven = Number(from) >= 0 && Number(to) > Number(from) && Number(from) < lengthMs;
  const span: TimeSpan =
    pendingSpan ?? (isGiven ? [originMs + Number(from), originMs + Math.min(Number(to), lengthMs)] : whole);
  const show = (fromMs: number, spanMs: number) => {
    const shownMs = Math.max(spanMs, MIN_SPAN_MS);
    const startMs = Math.max(Math.min(fromMs, whole[1] - shownMs), originMs);
    setPendingSpan(shownMs < lengthMs ? [startMs, startMs + shownMs] : null);
    if (shownMs >= lengthMs && isGiven) setQueryParams({ from: null, to: null });
  };
  const spanMs = span[1] - span[0];
  const scale = (factor: number, aroundMs = span[0] + spanMs / 2) =>
    show(aroundMs - (aroundMs - span[0]) * factor, spanMs * factor);
  return { span, spanMs, isZoomed: span !== whole, show, scale };
}

function TimelineChart({
  job,
  timeline: { attempts, nowMs, hasMore },
}: {
  job: JobDetails;
  timeline: JobTimeline;
}) {
  const { worker, attempt: selectedId } = useRoute().params;
  const [box, width] = useElementWidth();
  const canvas = useRef<HTMLCanvasElement>(null);
  const theme = useTheme();
  const layout = useMemo(() => layOutTimeline(attempts, worker), [attempts, worker]);
  const workers = useMemo(() => [...new Set(attempts.map((each) => each.worker))].toSorted(), [attempts]);
  const selected = useMemo(() => findAttempt(job.id, attempts, selectedId), [job.id, attempts, selectedId]);
  const submittedMs = Date.parse(job.submittedAt);
  const firstMs = attempts[0]!.startMs;
  const endMs = Math.max(job.finishedAt ? Date.parse(job.finishedAt) : nowMs, submittedMs + MIN_SPAN_MS);
  const { span, spanMs, isZoomed, show, scale } = useZoom([submittedMs, endMs]);
  const [fromMs, toMs] = span;
  const [pointer, setPointer] = useState<{ x: number; y: number; pressedAt?: number } | null>(null);

  useLayoutEffect(() => {
    if (width > 0)
      paintTimeline(canvas.current!, {
        layout,
        width,
        span: [fromMs, toMs],
        queued: [submittedMs, firstMs],
        nowMs,
        selected,
      });
  }, [layout, width, fromMs, toMs, submittedMs, firstMs, nowMs, selected, theme]);

  const msPerPixel = spanMs / (width - gutterWidthOf(width));
  const timeAt = (x: number) => fromMs + Math.max(x - gutterWidthOf(width), 0) * msPerPixel;
  const attemptUnder = ({ x, y }: { x: number; y: number }) =>
    x < gutterWidthOf(width) ? undefined : findAttemptAt(layout, y, timeAt(x), 3 * msPerPixel);
  const select = (attempt: TimelineAttempt | undefined) =>
    setQueryParams({ attempt: attempt && timelineAttemptId(job.id, attempt) });
  const pointerPosition = ({ nativeEvent }: PointerEvent) => ({ x: nativeEvent.offsetX, y: nativeEvent.offsetY });
  const drag =
    pointer?.pressedAt !== undefined &&
    Math.abs(pointer.x - pointer.pressedAt) >= MIN_DRAG_PIXELS &&
    ([Math.min(pointer.x, pointer.pressedAt), Math.max(pointer.x, pointer.pressedAt)] as const);
  const hovered = pointer && !drag ? attemptUnder(pointer) : undefined;

  // The wheel listener is added by hand, because React's is passive and cannot stop the browser from zooming the page.
  const onWheel = useEffectEvent((event: WheelEvent) => {
    const sideways = event.deltaX || (event.shiftKey ? event.deltaY : 0);
    if (event.ctrlKey || event.metaKey)
      scale(Math.exp(Math.max(Math.min(event.deltaY, 50), -50) / 150), timeAt(event.offsetX));
    else if (isZoomed && (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)))
      show(fromMs + sideways * msPerPixel, spanMs);
    else return;
    event.preventDefault();
  });
  useEffect(() => {
    const unmounted = new AbortController();
    canvas.current!.addEventListener("wheel", (event) => onWheel(event), {
      passive: false,
      signal: unmounted.signal,
    });
    return () => unmounted.abort();
  }, []);

  const onKeyDown = (event: KeyboardEvent) => {
    const { key } = event;
    const arrow = ARROW_KEY_MOVES[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const next = arrow && findAdjacentAttempt(layout, selected, arrow);
    if (next) select(next);
    if (next && (next.startMs > toMs || (next.endMs ?? nowMs) < fromMs)) show(next.startMs - spanMs / 2, spanMs);
    if (key === "+" || key === "=") scale(0.5, selected?.startMs);
    else if (key === "-") scale(2);
    else if (key === "0") show(submittedMs, Infinity);
    else if (key === "Escape") select(undefined);
    else if (!arrow) return;
    event.preventDefault();
  };

  return (
    <Card
      title="Timeline"
      aside={
        <>
          <span className="muted grow">
            {formatPlural(attempts.length, "attempt")} on {formatPlural(workers.length, "worker")}
            {hasMore && ", and more are loading"}
          </span>
          {workers.length > 1 && (
            <SelectFilter
              param="worker"
              label="Worker"
              choices={[["", "All workers"], ...toFilterChoices(workers)]}
            />
          )}
          <div className="switch" role="group" aria-label="Zoom">
            <button aria-label="Zoom out" disabled={!isZoomed} onClick={() => scale(2)}>
              <Icon name="minus" />
            </button>
            <button aria-label="Zoom in" onClick={() => scale(0.5, selected?.startMs)}>
              <Icon name="plus" />
            </button>
            <button disabled={!isZoomed} onClick={() => show(submittedMs, Infinity)}>
              Whole job
            </button>
          </div>
        </>
      }
    >
      <div ref={box} className="chart timeline">
        <canvas
          ref={canvas}
          style={{ width, height: layout.height, cursor: hovered ? "pointer" : "crosshair" }}
          tabIndex={0}
          role="application"
          aria-label="Attempts on workers over time. Arrow keys choose one, plus and minus zoom, and 0 shows the whole job. The Attempts tab has the same as a table."
          onKeyDown={onKeyDown}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            setPointer({ ...pointerPosition(event), pressedAt: pointerPosition(event).x });
          }}
          onPointerMove={(event) => setPointer({ ...pointer, ...pointerPosition(event) })}
          onPointerUp={(event) => {
            if (drag) show(timeAt(drag[0]), timeAt(drag[1]) - timeAt(drag[0]));
            else select(attemptUnder(pointerPosition(event)));
            setPointer(null);
          }}
          onPointerLeave={() => setPointer(null)}
        />
        {drag && <div className="brush" style={{ left: drag[0], width: Math.min(drag[1], width) - drag[0] }} />}
        {pointer && hovered && (
          <div
            className="tip"
            style={{ left: Math.max(Math.min(pointer.x + 12, width - 240), 0), top: pointer.y + 16 }}
          >
            <strong>
              {formatAttemptName(job.kind, hovered)} on {hovered.worker}
            </strong>
            {toSentenceCase(hovered.state)}
            {hovered.isSpeculative && ", speculative"}, {formatElapsedMs(attemptDurationMs(hovered, nowMs))}
            <small className="wraps">{describePhases(job, hovered, nowMs)}</small>
          </div>
        )}
      </div>
      <div className="row">
        <Legend items={buildLegend(job)} />
        <small className="hint">Drag to zoom. Choose an attempt for its details.</small>
      </div>
      <div aria-live="polite">
        {selected && <AttemptPanel key={selectedId} job={job} attempt={selected} nowMs={nowMs} />}
      </div>
    </Card>
  );
}

function buildLegend({ kind, reduces }: JobDetails): [string, string][] {
  const ofReduces: [string, string][] =
    reduces.tasks > 0
      ? [
          ["shuffle", "Shuffle"],
          ["reduce", "Reduce"],
        ]
      : [];
  return [
    ["wait", "Waiting"],
    ["download", "Downloading"],
    ["map", traitsOf({ kind }).mapTaskNoun === "task" ? "Command" : "Map"],
    ...ofReduces,
    ["step", "Plan, commit"],
    ["failed", "Failed"],
    ["killed", "Killed"],
    ["speculative", "Speculative"],
  ];
}
