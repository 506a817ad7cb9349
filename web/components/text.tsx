// Text that the tracker or a program wrote, and text to be copied.

import { useLayoutEffect, useRef, useState } from "react";
import { embeddedReport } from "../data/embedded-report.ts";
import { Link } from "./primitives.tsx";
import { Icon } from "./icon.tsx";

const COPIED_NOTICE_MS = 1500;

/** Renders a message from the tracker. Text in backticks becomes code, and job ids become links. */
export function RichText({ text }: { text: string }) {
  return text.split(/(`[^`]+`|\bjob_\d{1,15}_\d{4,15}\b)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    if (piece.startsWith("`")) return <code key={index}>{piece.slice(1, -1)}</code>;
    return embeddedReport ? (
      piece
    ) : (
      <Link key={index} to={`/jobs/${piece}`}>
        {piece}
      </Link>
    );
  });
}

/** Text with a copy button. A page without TLS cannot use the clipboard, so the button then selects the text. */
export function CopyableText({
  text,
  what,
  variant = "command",
}: {
  text: string;
  what: string;
  variant?: "command" | "inline";
}) {
  const code = useRef<HTMLElement>(null);
  const [isCopied, setCopied] = useState(false);
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_NOTICE_MS);
  };
  return (
    <span className={`copyable ${variant}`}>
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

/** Shows a program's output, scrolled to its end, where the cause of a failure usually is. */
export function ProgramOutput({ label, text }: { label: string; text: string }) {
  const box = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    box.current!.scrollTop = box.current!.scrollHeight;
  }, [text]);
  return (
    <pre ref={box} className="output" role="group" aria-label={label} tabIndex={0}>
      {stripTerminalCodes(text)}
    </pre>
  );
}

/** Removes terminal escape codes, and keeps only the last version of a line that was redrawn. */
export function stripTerminalCodes(text: string): string {
  // oxlint-disable-next-line no-control-regex -- The pattern has to match the escape character.
  const lines = text.replace(/\x1b\[[\d;?]{0,40}[A-Za-z]/g, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
