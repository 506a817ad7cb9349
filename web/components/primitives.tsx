import {
  useEffect,
  useId,
  useLayoutEffect,
  useRef,
  useState,
  type ComponentProps,
  type MouseEvent,
  type ReactNode,
} from "react";
import { navigate, hrefOf } from "../data/router.ts";
import { formatDateTime, toSentenceCase, formatRoughDuration } from "../data/format.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "good" | "bad" | "busy" | "warn" | "calm";

const STATE_STYLES: [states: RegExp, tone: Tone, icon: IconName][] = [
  [/^(SUCCEEDED|ACTIVE|LOCALIZED|OK|OPEN)$/, "good", "check"],
  [/^(RUNNING|DOWNLOADING)$/, "busy", "play"],
  [/^(WAITING|INIT|DRAINING|CANCELLING)$/, "warn", "clock"],
  [/^(LOW_DISK|SET_ASIDE|DISCONNECTED)$/, "warn", "warning"],
  [/^(KILLED|OBSOLETE|STOPPED|DRAINED|RETIRED|DELETING|DUPLICATE)$/, "calm", "stop"],
  [/./, "bad", "cross"],
];

const stateStyleOf = (state: string) => STATE_STYLES.find(([states]) => states.test(state)) ?? STATE_STYLES.at(-1)!;
export const toneOf = (state: string): Tone => stateStyleOf(state)[1];

/** Shows a state with a word and an icon, so that it can be read without colour. */
export function StateBadge({ state, children }: { state: string; children?: ReactNode }) {
  const [, tone, icon] = stateStyleOf(state);
  return (
    <span className={`badge ${tone}`}>
      <Icon name={icon} />
      {children ?? toSentenceCase(state)}
    </span>
  );
}

export function Link({ to, children, ...rest }: { to: string } & ComponentProps<"a">) {
  const handleClick = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return (
    <a href={hrefOf(to)} onClick={handleClick} {...rest}>
      {children}
    </a>
  );
}

export function PageHeading({ title, children }: { title: string; children?: ReactNode }) {
  useDocumentTitle(title);
  return (
    <div className="heading">
      <h1>{title}</h1>
      {children}
    </div>
  );
}

export function useDocumentTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Howdah`;
  }, [title]);
}

export function Card({
  title,
  aside,
  tone,
  children,
}: {
  title: ReactNode;
  aside?: ReactNode;
  tone?: Tone;
  children: ReactNode;
}) {
  const id = useId();
  return (
    <section className={`card ${tone ?? ""}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** A bar of stacked parts. A part's colour names a `fill-` class in the style sheet. */
export function ProgressBar({ label, parts }: { label: string; parts: [colour: string, fraction: number][] }) {
  return (
    <div
      className="meter"
      role="progressbar"
      aria-label={label}
      aria-valuenow={Math.round(100 * Math.min(parts[0]![1], 1))}
    >
      {parts.map(([colour, fraction]) => (
        <span key={colour} className={`fill-${colour}`} style={{ width: `${100 * Math.min(fraction, 1)}%` }} />
      ))}
    </div>
  );
}

export function Legend({ items }: { items: [colour: string, name: string][] }) {
  return (
    <ul className="legend">
      {items.map(([colour, name]) => (
        <li key={colour}>
          <span className={`swatch fill-${colour}`} />
          {name}
        </li>
      ))}
    </ul>
  );
}

/** A list of names and values. Items without a value are left out. */
export function DescriptionList({
  items,
  variant = "facts",
}: {
  items: Record<string, ReactNode>;
  variant?: "facts" | "figures";
}) {
  return (
    <dl className={variant}>
      {Object.entries(items).map(
        ([name, value]) =>
          (Boolean(value) || value === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function RelativeTime({ at, nowMs }: { at: string; nowMs: number }) {
  const ms = Date.parse(at);
  return (
    <time dateTime={at} title={formatDateTime(ms)}>
      {nowMs - ms < 5000 ? "just now" : `${formatRoughDuration(nowMs - ms)} ago`}
    </time>
  );
}

export function useElementWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    setWidth(ref.current!.clientWidth);
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry!.contentRect.width)));
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}
