// Generates docs/reference/commands.md.

import { COMMANDS_BY_SECTION } from "../../src/cli/commands/all-commands.ts";
import { HELP_ROW } from "../../src/cli/parser/command.ts";
import { groupBySection } from "../../src/terminal/help.ts";
import { code, page, table } from "../support/markdown.js";

const sentences = (...texts) => texts.filter(Boolean).join(" ");
const link = (name) => `[${code(name)}](#${name.replaceAll(" ", "-")})`;
const summaryTable = (commands) =>
  table(
    ["Command", "What it does"],
    commands.map(({ name, command }) => [link(name), command.help.summary]),
  );

function optionTable(heading, rows) {
  const hasDefaults = rows.some((row) => row.default !== undefined);
  const cellsOf = (row) => [
    code(row.label),
    sentences(row.description, row.details),
    ...(hasDefaults ? [row.default ?? ""] : []),
  ];
  return table([heading, "Meaning", ...(hasDefaults ? ["Default"] : [])], rows.map(cellsOf));
}

function commandBlocks({ name, command: { help, subcommands } }, level) {
  const heading = `${"#".repeat(level)} ${name}`;
  const introduction = sentences(help.summary, help.description, help.details);
  if (subcommands) {
    const members = Object.entries(subcommands).map(([verb, command]) => ({ name: `${name} ${verb}`, command }));
    return [
      heading,
      introduction,
      summaryTable(members),
      ...members.flatMap((member) => commandBlocks(member, level + 1)),
    ];
  }
  const sections = groupBySection(help.rows.filter((row) => row !== HELP_ROW));
  return [
    heading,
    `\`\`\`text\n${`${name} ${help.usage}`.trim()}\n\`\`\``,
    introduction,
    ...[...sections].map(([title, rows]) => optionTable(title, rows)),
    help.example && `For example:\n\n\`\`\`sh\n${help.example}\n\`\`\``,
  ];
}

export async function commandsPage() {
  const sections = [];
  for (const [title, loaders] of Object.entries(COMMANDS_BY_SECTION)) {
    const loading = Object.entries(loaders).map(async ([name, load]) => ({
      name: `howdah ${name}`,
      command: await load(),
    }));
    sections.push({ title, commands: await Promise.all(loading) });
  }
  return page([
    "# Commands",
    "<!-- Generated from the definitions in src/cli/commands. To update it, run: npx vitest run reference-pages -u -->",
    `This page lists every \`howdah\` command with its options. \`howdah help COMMAND\` and \`howdah COMMAND --help\` print a
shorter form, and \`howdah --version\` prints the version. [Hadoop compatibility](hadoop-compatibility.md) lists the
commands \`hadoop\`, \`hdfs\`, \`mapred\` and \`yarn\`.`,
    summaryTable(sections.flatMap(({ commands }) => commands)),
    "## Syntax",
    `- An option's value is the next word, or follows \`=\`, as in \`--name=value\`. A value that starts with a dash needs the
  second form. \`--\` ends the options.
- If an option that cannot be repeated is given twice, the last value counts.
- A \`SIZE\` needs its unit, as in \`512M\` or \`4GiB\`. Units are powers of 1,024.
- A \`DURATION\` needs its unit, as in \`30s\`, \`10m\`, \`12h\` or \`7d\`.
- \`howdah streaming\` and \`howdah fs\` have Hadoop's syntax instead, in which a long option has one dash. In
  \`howdah streaming\`, if an option that takes one value is given twice, the first value counts.
- The [Glossary](../concepts/glossary.md) defines terms such as _attempt_, _commit_, _env file_ and _slot_.`,
    ...sections.flatMap(({ title, commands }) => [
      `## ${title}`,
      ...commands.flatMap((each) => commandBlocks(each, 3)),
    ]),
  ]);
}
