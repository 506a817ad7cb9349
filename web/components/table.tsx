import type { ReactNode } from "react";
import { formatCount } from "../../src/util/text.ts";
import { setQueryParams, useRoute } from "../data/router.ts";

const PAGE_ROWS = 100;

export interface TableColumn<T> {
  name: string;
  cell: (row: T) => ReactNode;
  /** A `main` column takes the spare width. On a phone, a `wide` column has a line of its own. */
  variant?: "main" | "wide" | "number";
}

interface TableProps<T> {
  label: string;
  rows: T[];
  keyOf: (row: T, index: number) => string | number;
  columns: (TableColumn<T> | false)[];
}

/** On a phone each row is a small card, whose cells have their column's name above them. */
export function Table<T>({ label, rows, keyOf, columns: given }: TableProps<T>) {
  const columns = given.filter((column) => column !== false);
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ name, variant }) => (
            <th key={name} scope="col" className={variant}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf(row, index)}>
            {columns.map(({ name, variant, cell }) => (
              <td key={name} className={variant} data-name={name}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A table that is given all of its rows, and renders one page of them at a time. */
export function PagedTable<T>({ rows, ...rest }: TableProps<T>) {
  const pages = Math.ceil(rows.length / PAGE_ROWS);
  const page = Math.max(Math.min(Math.trunc(Number(useRoute().params.page)) || 1, pages), 1);
  const from = (page - 1) * PAGE_ROWS;
  const to = Math.min(page * PAGE_ROWS, rows.length);
  return (
    <>
      <Table rows={rows.slice(from, to)} {...rest} />
      {pages > 1 && (
        <div className="pager">
          <span className="muted">
            {formatCount(from + 1)}–{formatCount(to)} of {formatCount(rows.length)}
          </span>
          <button disabled={page === 1} onClick={() => setQueryParams({ page: page - 1 })}>
            Previous
          </button>
          <button disabled={page === pages} onClick={() => setQueryParams({ page: page + 1 })}>
            Next
          </button>
        </div>
      )}
    </>
  );
}
