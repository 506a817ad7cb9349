// Filter controls. Each keeps its value in a query parameter of the URL.

import { useEffect, useRef, useState } from "react";
import { currentUrlWith, setQueryParams, useRoute } from "../data/router.ts";
import { Link } from "./primitives.tsx";
import { Icon } from "./icon.tsx";

const SEARCH_DEBOUNCE_MS = 200;

/** The choice whose value is empty is the default. */
export type FilterChoices = [value: string, name: string][];

export const toFilterChoices = (names: string[]): FilterChoices => names.map((name) => [name, name]);

/** Changing a filter goes back to the first page. */
const filterBy = (param: string, value: string) => setQueryParams({ [param]: value, before: null, page: null });

/** A search box. Pressing `/` focuses the first one on the page. */
export function SearchFilter({ param, label }: { param: string; label: string }) {
  const value = useRoute().params[param] ?? "";
  const [draft, setDraft] = useState<string | null>(null);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (draft === null) return undefined;
    const timer = setTimeout(() => {
      filterBy(param, draft);
      setDraft(null);
    }, SEARCH_DEBOUNCE_MS);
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

export function SelectFilter({ param, label, choices }: { param: string; label: string; choices: FilterChoices }) {
  const value = useRoute().params[param] ?? "";
  const all: FilterChoices = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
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

export function ToggleFilter({
  param,
  label,
  choices,
  defaultValue = "",
}: {
  param: string;
  label: string;
  choices: FilterChoices;
  defaultValue?: string;
}) {
  const given = useRoute().params[param];
  const value = choices.some(([known]) => known === given) ? given : defaultValue;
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

/** The paging links for a list that the API returns in pages. `next` is null on the last page. */
export function CursorPager({ next }: { next: string | number | null }) {
  const { before } = useRoute().params;
  if (!before && next === null) return null;
  return (
    <div className="pager" onClick={({ target }) => target instanceof HTMLAnchorElement && scrollTo(0, 0)}>
      {before && (
        <Link className="button" to={currentUrlWith({ before: null })}>
          Newest
        </Link>
      )}
      {next !== null && (
        <Link className="button" to={currentUrlWith({ before: next })}>
          Older
        </Link>
      )}
    </div>
  );
}
