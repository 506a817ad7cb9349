import { format } from "prettier";
import { CURRENT_NAMES } from "../../src/hadoop/conf/renamed-properties.ts";
import { HADOOPS_OPTIONS } from "../../src/hadoop/streaming/arguments.ts";
import * as commands from "../../src/hadoop/streaming/command-tables.ts";
import { DIFFERENCES } from "../../src/hadoop/streaming/differences.ts";
import { FORMAT_CLASSES } from "../../src/hadoop/streaming/format-tables.ts";
import { HONOURED, NOT_PROVIDED, REFUSED, WITHOUT_EFFECT } from "../../src/hadoop/streaming/property-catalogue.ts";
import { NOT_PROVIDED_SHELL_COMMANDS, SHELL_COMMANDS } from "../../src/hadoop/fs-shell/usage.ts";
import { HADOOP_VERSION } from "../../src/model/hadoop-home.ts";

const code = (text) => `\`${text.trim()}\``;
const codes = (texts, between = ", ") => texts.map(code).join(between);
const sentence = (text) => text.replace(/\.?$/, ".");

function table(headings, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  // Padding would have a change to one row rewrite them all.
  return ["<!-- prettier-ignore -->", ...[headings, headings.map(() => "---"), ...rows].map(line)].join("\n");
}

/** Names with the same note share a row. */
function propertyTable(heading, properties) {
  const notes = [...new Set(Object.values(properties))];
  const namesWith = (note) => Object.keys(properties).filter((name) => properties[name] === note);
  return table(
    ["Property", heading],
    notes.map((note) => [codes(namesWith(note), "<br>"), sentence(note)]),
  );
}

const insteadTable = (entries, prefix = "") =>
  table(
    ["Not provided", "Instead"],
    Object.entries(entries).map(([names, instead]) => [
      codes(names.split(", ").map((name) => prefix + name)),
      instead,
    ]),
  );

const forms = (options) =>
  codes(
    Object.entries(options).map(([name, rest]) => `-${name} ${rest}`),
    "<br>",
  );

export function compatibilityPage() {
  const parts = [
    "# Compatibility with Hadoop",
    `What Howdah takes of Hadoop ${HADOOP_VERSION}. This page is made from the tables that the code uses, by \`npx vitest run -u compatibility\`.
[Hadoop's commands](../guides/hadoop-commands.md) and [Streaming](../guides/streaming-jobs.md) explain their use.`,

    "## Commands",
    table(
      ["Command", "Does"],
      Object.entries(commands.COMMANDS).flatMap(([tool, own]) =>
        Object.entries(own).map(([name, meaning]) => [code(`${tool} ${name}`), sentence(meaning)]),
      ),
    ),
    table(
      ["Command", "Options"],
      [
        ["`mapred streaming`", codes(HADOOPS_OPTIONS.map((name) => `-${name}`))],
        ["`mapred job`", forms(commands.JOB_OPTIONS)],
        ["`mapred queue`", forms(commands.QUEUE_OPTIONS)],
        ["`yarn application`", forms(commands.APPLICATION_OPTIONS)],
        ["`yarn logs`", forms(commands.LOGS_OPTIONS)],
      ],
    ),
    insteadTable({
      ...commands.NOT_PROVIDED_COMMANDS,
      ...Object.fromEntries(
        Object.entries(commands.NOT_PROVIDED_JOB_OPTIONS).map(([name, instead]) => [
          `mapred job -${name}`,
          instead,
        ]),
      ),
    }),

    "## The file shell",
    table(
      ["Command", "Does"],
      Object.entries(SHELL_COMMANDS).map(([name, [form, meaning]]) => [
        code(`-${name} ${form}`),
        sentence(meaning),
      ]),
    ),
    insteadTable(NOT_PROVIDED_SHELL_COMMANDS, "-"),

    "## Classes",
    "Each may be given with any of Hadoop's packages. Any other class is refused.",
    table(
      ["Role", "Classes"],
      Object.entries(FORMAT_CLASSES).map(([role, names]) => [role, codes(names)]),
    ),

    "## Properties",
    `\`{a,b}\` stands for each of its words, and \`*\` for any text. A property that is not listed is the user's own, and is passed to the programs.
It gets a warning if it is a near miss of a listed name, or if a job sets it and it starts with \`mapreduce.\`, \`mapred.\` or \`stream.\`.`,
    ...Object.entries(HONOURED).flatMap(([heading, properties]) => [
      `### ${heading}`,
      propertyTable("Meaning", properties),
    ]),
    "### Without effect",
    propertyTable("Why", WITHOUT_EFFECT),
    "### Without effect, and warned of",
    "There is no warning if it is off, or comes from the site's files.",
    propertyTable("Instead", NOT_PROVIDED),
    "### Refused",
    propertyTable("Instead", REFUSED),
    "### Old names",
    "Either name sets the same value, and programs see both.",
    table(
      ["Old", "Current"],
      [...CURRENT_NAMES].toSorted(([a], [b]) => (a < b ? -1 : 1)).map((names) => names.map(code)),
    ),

    "## Deliberate differences",
    ...Object.entries(DIFFERENCES).flatMap(([heading, rows]) => [
      `### ${heading}`,
      table(["Hadoop", "Howdah"], rows),
    ]),
  ];
  return format(parts.join("\n\n"), { parser: "markdown" });
}
