// The description of a command, from which its `--help` and docs/reference/commands.md are both made.
// Every text is made of whole sentences, and may mark code with backticks.

export interface OptionHelp {
  description: string;
  /** The placeholder for the option's value, such as `DIR`. An option without one takes no value. */
  value?: string;
  /** What applies when the option is left out. This text is only shown: the command applies the default itself. */
  default?: string;
  /** Further sentences that only the reference shows. Links start from docs/reference. */
  details?: string;
  /** The heading under which the option is listed. */
  section?: string;
}

/** An option or an operand, with the label that shows how to type it, such as `--dir DIR`. */
export interface HelpRow extends OptionHelp {
  label: string;
}

export interface CommandHelp {
  /** One sentence, which is also shown in lists of commands. */
  summary: string;
  /** Further sentences for the command's own help. */
  description?: string;
  /** Further sentences that only the reference shows. */
  details?: string;
  /** What follows the command's name in its usage line. */
  usage: string;
  rows: HelpRow[];
  example?: string;
}

const LINE_WIDTH = 116;
const MAX_LABEL_WIDTH = 32;
const DEFAULT_SECTION = "Options";

/** `name` is the whole command, such as `howdah job list`. */
export function formatHelp(name: string, help: CommandHelp): string {
  const introduction = [help.summary, help.description].filter(Boolean).join(" ");
  const paragraphs = [
    `Usage: ${name} ${help.usage}`.trimEnd(),
    wrap(introduction, LINE_WIDTH).join("\n"),
    ...formatSections(help.rows),
  ];
  if (help.example) paragraphs.push(`Example:\n  ${help.example}`);
  return `${paragraphs.join("\n\n")}\n`;
}

/** The rows under each heading, in the order in which the headings first appear. */
export function groupBySection(rows: HelpRow[]): Map<string, HelpRow[]> {
  const sections = new Map<string, HelpRow[]>();
  for (const row of rows) {
    const heading = row.section ?? DEFAULT_SECTION;
    sections.set(heading, [...(sections.get(heading) ?? []), row]);
  }
  return sections;
}

function formatSections(rows: HelpRow[]): string[] {
  const longestLabel = Math.max(...rows.map(({ label }) => label.length));
  const labelWidth = Math.min(longestLabel, MAX_LABEL_WIDTH);
  return [...groupBySection(rows)].map(([heading, members]) =>
    [`${heading}:`, ...members.flatMap((row) => formatRow(row, labelWidth))].join("\n"),
  );
}

function formatRow(row: HelpRow, labelWidth: number): string[] {
  const indent = " ".repeat(labelWidth + 4);
  const text = row.default === undefined ? row.description : `${row.description} Default: ${row.default}.`;
  const [first, ...others] = wrap(text, LINE_WIDTH - indent.length);
  const head =
    row.label.length > labelWidth
      ? [`  ${row.label}`, indent + first]
      : [`  ${row.label.padEnd(labelWidth)}  ${first}`];
  return [...head, ...others.map((line) => indent + line)];
}

/** Drops the backticks, and breaks the text into lines between words. */
function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  let line = "";
  for (const word of text.replaceAll("`", "").split(" ")) {
    if (line !== "" && line.length + 1 + word.length > width) {
      lines.push(line);
      line = word;
    } else {
      line = line === "" ? word : `${line} ${word}`;
    }
  }
  return [...lines, line];
}
