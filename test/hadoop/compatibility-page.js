import { format } from "prettier";
import { CURRENT_NAME_BY_DEPRECATED } from "../../src/hadoop/conf/deprecated-properties.ts";
import { HADOOP_STREAMING_OPTIONS } from "../../src/hadoop/streaming/arguments.ts";
import * as commands from "../../src/hadoop/commands/command-tables.ts";
import { DIFFERENCES_FROM_HADOOP } from "../../src/hadoop/compatibility/differences.ts";
import { SUPPORTED_CLASSES } from "../../src/hadoop/compatibility/supported-classes.ts";
import {
  SUPPORTED_PROPERTIES,
  UNSUPPORTED_PROPERTIES,
  REJECTED_PROPERTIES,
  IGNORED_PROPERTIES,
} from "../../src/hadoop/compatibility/property-catalogue.ts";
import { UNSUPPORTED_FS_SHELL_COMMANDS, FS_SHELL_COMMANDS } from "../../src/hadoop/fs-shell/command-table.ts";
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
      Object.entries(commands.COMMANDS_BY_TOOL).flatMap(([tool, own]) =>
        Object.entries(own).map(([name, meaning]) => [code(`${tool} ${name}`), sentence(meaning)]),
      ),
    ),
    table(
      ["Command", "Options"],
      [
        ["`mapred streaming`", codes(HADOOP_STREAMING_OPTIONS.map((name) => `-${name}`))],
        ["`mapred job`", forms(commands.MAPRED_JOB_OPTIONS)],
        ["`mapred queue`", forms(commands.MAPRED_QUEUE_OPTIONS)],
        ["`yarn application`", forms(commands.YARN_APPLICATION_OPTIONS)],
        ["`yarn logs`", forms(commands.YARN_LOGS_OPTIONS)],
      ],
    ),
    insteadTable({
      ...commands.UNSUPPORTED_COMMANDS,
      ...Object.fromEntries(
        Object.entries(commands.UNSUPPORTED_MAPRED_JOB_OPTIONS).map(([name, instead]) => [
          `mapred job -${name}`,
          instead,
        ]),
      ),
    }),

    "## The file shell",
    table(
      ["Command", "Does"],
      Object.entries(FS_SHELL_COMMANDS).map(([name, [form, meaning]]) => [
        code(`-${name} ${form}`),
        sentence(meaning),
      ]),
    ),
    insteadTable(UNSUPPORTED_FS_SHELL_COMMANDS, "-"),

    "## Classes",
    "Each may be given with any of Hadoop's packages. Any other class is refused.",
    table(
      ["Role", "Classes"],
      Object.entries(SUPPORTED_CLASSES).map(([role, names]) => [role, codes(names)]),
    ),

    "## Properties",
    `\`{a,b}\` stands for each of its words, and \`*\` for any text. A property that is not listed is the user's own, and is passed to the programs.
It gets a warning if it is a near miss of a listed name, or if a job sets it and it starts with \`mapreduce.\`, \`mapred.\` or \`stream.\`.`,
    ...Object.entries(SUPPORTED_PROPERTIES).flatMap(([heading, properties]) => [
      `### ${heading}`,
      propertyTable("Meaning", properties),
    ]),
    "### Without effect",
    propertyTable("Why", IGNORED_PROPERTIES),
    "### Without effect, and warned of",
    "There is no warning if it is off, or comes from the site's files.",
    propertyTable("Instead", UNSUPPORTED_PROPERTIES),
    "### Refused",
    propertyTable("Instead", REJECTED_PROPERTIES),
    "### Old names",
    "Either name sets the same value, and programs see both.",
    table(
      ["Old", "Current"],
      [...CURRENT_NAME_BY_DEPRECATED].toSorted(([a], [b]) => (a < b ? -1 : 1)).map((names) => names.map(code)),
    ),

    "## Deliberate differences",
    ...Object.entries(DIFFERENCES_FROM_HADOOP).flatMap(([heading, rows]) => [
      `### ${heading}`,
      table(["Hadoop", "Howdah"], rows),
    ]),
  ];
  return format(parts.join("\n\n"), { parser: "markdown" });
}
