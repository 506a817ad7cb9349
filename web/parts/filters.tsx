// Controls whose values are parameters of the address.

import { useEffect, useRef, useState } from "react";
import { here, setParams, useAddress } from "../data/address.ts";
import { Link } from "./basics.tsx";
import { Icon } from "./icon.tsx";

const TYPING_MS = 200;

/** The empty value is the usual one. */
export type Choices = [value: string, name: string][];

export const named = (names: string[]): Choices => names.map((name) => [name, name]);

/** Another filter makes another list, which starts at its top. */
const filterBy = (param: string, value: string) => setParams({ [param]: value, before: null, page: null });

/** The key `/` leads to the first on a page. */
export function Search({ param, label }: { param: string; label: string }) {
  const value = useAddress().params[param] ?? "";
  const [draft, setDraft] = useState<string | null>(null);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (draft === null) return undefined;
    const timer = setTimeout(() => {
      filterBy(param, draft);
      setDraft(null);
    }, TYPING_MS);
    return () => clearTimeout(timer);
  }, [draft, param]);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.defaultPrevented || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current!.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <span className="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={200}
        value={draft ?? value}
        onChange={({ target }) => setDraft(target.value)}
      />
    </span>
  );
}

export function Pick({ param, label, choices }: { param: string; label: string; choices: Choices }) {
  const value = useAddress().params[param] ?? "";
  const all: Choices = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
  return (
    <select aria-label={label} value={value} onChange={({ target }) => filterBy(param, target.value)}>
      {all.map(([each, name]) => (
        <option key={each} value={each}>
          {name}
        </option>
      ))}
    </select>
  );
}

export function Switch({
  param,
  label,
  choices,
  usual = "",
}: {
  param: string;
  label: string;
  choices: Choices;
  usual?: string;
}) {
  const given = useAddress().params[param];
  const value = choices.some(([known]) => known === given) ? given : usual;
  return (
    <div className="switch" role="group" aria-label={label}>
      {choices.map(([each, name]) => (
        <button key={each} aria-pressed={each === value} onClick={() => filterBy(param, each)}>
          {name}
        </button>
      ))}
    </div>
  );
}

/** For a list that the tracker gives in pages. `next` is null on the last. */
export function Older({ next }: { next: string | number | null }) {
  const { before } = useAddress().params;
  if (!before && next === null) return null;
  return (
    <div className="pager" onClick={({ target }) => target instanceof HTMLAnchorElement && scrollTo(0, 0)}>
      {before && (
        <Link className="button" to={here({ before: null })}>
          Newest
        </Link>
      )}
      {next !== null && (
        <Link className="button" to={here({ before: next })}>
          Older
        </Link>
      )}
    </div>
  );
}
