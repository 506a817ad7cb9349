// Helpers for the pages that are generated from the code's tables.

import { format } from "prettier";

export const code = (text) => `\`${text.trim()}\``;
export const codes = (texts, between = ", ") => texts.map(code).join(between);

export function table(headings, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  // With padding, a change to one row would rewrite them all.
  return ["<!-- prettier-ignore -->", ...[headings, headings.map(() => "---"), ...rows].map(line)].join("\n");
}

/** Joins the blocks that are not empty. */
export const page = (blocks) => format(blocks.filter(Boolean).join("\n\n"), { parser: "markdown" });
