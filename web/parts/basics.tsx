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
import { go, hrefOf } from "../data/address.ts";
import { fullTime, inWords, roughly } from "../data/format.ts";
import { report } from "../data/report.ts";
import { Icon, type IconName } from "./icon.tsx";

const COPIED_MS = 1500;

export type Tone = "good" | "bad" | "busy" | "warn" | "calm";

const LOOKS: [states: RegExp, tone: Tone, icon: IconName][] = [
  [/^(SUCCEEDED|ACTIVE|LOCALIZED|OK|OPEN)$/, "good", "check"],
  [/^(RUNNING|DOWNLOADING)$/, "busy", "play"],
  [/^(WAITING|INIT|DRAINING|CANCELLING)$/, "warn", "clock"],
  [/^(LOW_DISK|SET_ASIDE|DISCONNECTED)$/, "warn", "warning"],
  [/^(KILLED|OBSOLETE|STOPPED|DRAINED|RETIRED|DELETING|DUPLICATE)$/, "calm", "stop"],
  [/./, "bad", "cross"],
];

const lookOf = (state: string) => LOOKS.find(([states]) => states.test(state)) ?? LOOKS.at(-1)!;
export const toneOf = (state: string): Tone => lookOf(state)[1];

/** A state is told by a word and a shape, and not by colour alone. */
export function Badge({ state, children }: { state: string; children?: ReactNode }) {
  const [, tone, icon] = lookOf(state);
  return (
    <span className={`badge ${tone}`}>
      <Icon name={icon} />
      {children ?? inWords(state)}
    </span>
  );
}

export function Link({ to, children, ...rest }: { to: string } & ComponentProps<"a">) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  };
  return (
    <a href={hrefOf(to)} onClick={follow} {...rest}>
      {children}
    </a>
  );
}

export function Heading({ title, children }: { title: string; children?: ReactNode }) {
  useTitle(title);
  return (
    <div className="heading">
      <h1>{title}</h1>
      {children}
    </div>
  );
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Howdah`), [title]);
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

/** Each part has a class that gives its colour. */
export function Meter({ label, parts }: { label: string; parts: [colour: string, fraction: number][] }) {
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

/** Those with no value are left out. */
export function Facts({ items, look = "facts" }: { items: Record<string, ReactNode>; look?: "facts" | "figures" }) {
  return (
    <dl className={look}>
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

export function Ago({ at, nowMs }: { at: string; nowMs: number }) {
  const ms = Date.parse(at);
  return (
    <time dateTime={at} title={fullTime(ms)}>
      {nowMs - ms < 5000 ? "just now" : `${roughly(nowMs - ms)} ago`}
    </time>
  );
}

/** One of the tracker's sentences. What it has in backticks is set as code, and the jobs that it names are links. */
export function Prose({ text }: { text: string }) {
  return text.split(/(`[^`]+`|\bjob_\d{1,15}_\d{4,15}\b)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    if (piece.startsWith("`")) return <code key={index}>{piece.slice(1, -1)}</code>;
    return report ? (
      piece
    ) : (
      <Link key={index} to={`/jobs/${piece}`}>
        {piece}
      </Link>
    );
  });
}

/** A page without TLS has no clipboard, so there the text is selected instead. */
export function Copyable({
  text,
  what,
  look = "command",
}: {
  text: string;
  what: string;
  look?: "command" | "inline";
}) {
  const code = useRef<HTMLElement>(null);
  const [isCopied, setCopied] = useState(false);
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  };
  return (
    <span className={`copyable ${look}`}>
      <code ref={code}>{text}</code>
      <button
        className="quiet"
        aria-label={isCopied ? "Copied" : `Copy ${what}`}
        onClick={() => void copy().catch(() => getSelection()?.selectAllChildren(code.current!))}
      >
        <Icon name={isCopied ? "check" : "copy"} />
      </button>
    </span>
  );
}

/** What a program wrote. It opens at its end, where the cause usually is. */
export function Output({ label, text }: { label: string; text: string }) {
  const box = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    box.current!.scrollTop = box.current!.scrollHeight;
  }, [text]);
  return (
    <pre ref={box} className="output" role="group" aria-label={label} tabIndex={0}>
      {plainText(text)}
    </pre>
  );
}

/** Without a terminal's colours, and with only the last state of a line that was redrawn. */
export function plainText(text: string): string {
  // oxlint-disable-next-line no-control-regex -- An escape is what it looks for.
  const lines = text.replace(/\x1b\[[\d;?]{0,40}[A-Za-z]/g, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

export function useWidth() {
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
