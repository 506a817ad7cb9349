// Matches a header's cells to the names of a row's fields.

import type { SchemaField } from "../../model/columns/data-type.ts";

/** A name in camel case: letters and digits that start with a small letter and include a capital. */
const CAMEL_CASE = /^(?=.+\p{Lu})\p{Ll}[\p{L}\p{N}]*$/u;

/** Gives `User ID`, `user_id` and `userId` the same form, so that they name the same column. */
function normalizeColumnName(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_.-]/g, "");
}

/**
 * Returns, for each field, the positions of the header's cells that could be its column. A cell with a field's
 * exact name belongs to that field alone. A leading ' is ignored, because the writer puts one before a name that
 * looks like a formula.
 */
export function findColumnPositions(fields: SchemaField[], header: string[]): number[][] {
  const written = indexBy(header, (cell) => cell);
  const exact = fields.map(({ name }) => written.get(name) ?? written.get(`'${name}`));
  const taken = new Set(exact.flat());
  const alike = indexBy(header, normalizeColumnName);
  return fields.map(({ name }, index) => {
    if (exact[index]) return exact[index];
    const positions = alike.get(normalizeColumnName(name))?.filter((position) => !taken.has(position)) ?? [];
    const trimmed = positions.filter((position) => header[position]!.trim() === name);
    return trimmed.length > 0 ? trimmed : positions;
  });
}

function indexBy(cells: string[], keyOf: (cell: string) => string): Map<string, number[]> {
  const positions = new Map<string, number[]>();
  for (const [position, cell] of cells.entries()) {
    const key = keyOf(cell);
    const known = positions.get(key);
    if (known) known.push(position);
    else positions.set(key, [position]);
  }
  return positions;
}

function toSnakeCase(cell: string): string {
  return cell
    .normalize("NFKC")
    .toLowerCase()
    .split(/[\s_-]+/)
    .filter(Boolean)
    .join("_");
}

/** Returns a distinct field name for each cell of a header, for rows without declared columns. */
export function deriveFieldNames(header: string[]): string[] {
  const wanted = header.map((cell, position) =>
    CAMEL_CASE.test(cell.trim()) ? cell.trim() : toSnakeCase(cell) || `column_${position + 1}`,
  );
  const names = [...wanted];
  const taken = new Set(wanted);
  for (const [name, positions] of indexBy(wanted, (each) => each)) {
    // With the cells `Id` and `id`, the field `id` goes to the cell that is spelled so. The other becomes `id_2`.
    const unsuffixedPosition = positions.find((position) => header[position] === name) ?? positions[0];
    let number = 2;
    for (const position of positions.filter((each) => each !== unsuffixedPosition)) {
      while (taken.has(`${name}_${number}`)) number++;
      names[position] = `${name}_${number}`;
      taken.add(names[position]);
    }
  }
  return names;
}

/** Returns the header's own spellings of the field names, in the form that `createObjectWithAliases` takes. */
export function buildFieldAliases(header: string[], names: string[]): string | undefined {
  const aliases: [alias: string, field: string][] = [];
  const taken = new Set(["", ...names]);
  for (const spell of [(cell: string) => cell, (cell: string) => cell.trim(), toSnakeCase]) {
    for (const [position, alias] of header.map(spell).entries()) {
      if (!taken.has(alias)) aliases.push([alias, names[position]!]);
      taken.add(alias);
    }
  }
  return aliases.length > 0 ? JSON.stringify(aliases) : undefined;
}
