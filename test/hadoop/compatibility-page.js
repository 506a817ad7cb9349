import { CURRENT_NAME_BY_DEPRECATED } from "../../src/hadoop/conf/deprecated-properties.ts";
import { HADOOP_STREAMING_OPTIONS } from "../../src/hadoop/streaming/arguments.ts";
import * as commands from "../../src/hadoop/commands/command-tables.ts";
import { DIFFERENCES_FROM_HADOOP } from "../../src/hadoop/compatibility/differences.ts";
import { SUPPORTED_CLASSES } from "../../src/hadoop/streaming/supported-classes.ts";
import {
  SUPPORTED_PROPERTIES,
  UNSUPPORTED_PROPERTIES,
  REJECTED_PROPERTIES,
  IGNORED_PROPERTIES,
} from "../../src/hadoop/compatibility/property-catalogue.ts";
import { UNSUPPORTED_FS_SHELL_COMMANDS, FS_SHELL_COMMANDS } from "../../src/hadoop/fs-shell/command-table.ts";
import { HADOOP_VERSION } from "../../src/model/hadoop-home.ts";
import { code, codes, page, table } from "../support/markdown.js";

const sentence = (text) => text.replace(/\.?$/, ".");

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
    ["Not provided", "What to do instead"],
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
    "# Hadoop compatibility",
    `<!-- Generated from the tables in src/hadoop. To update it, run: npx vitest run compatibility -u -->`,
    `This page lists the commands, classes and properties of Hadoop ${HADOOP_VERSION} that Howdah supports, and then
[each deliberate difference](#deliberate-differences). The guides to [Hadoop's commands](../guides/hadoop-commands.md) and
[streaming jobs](../guides/streaming-jobs.md) explain how to use them.`,

    "## Commands",
    "These are the commands of a [Hadoop home](../guides/hadoop-commands.md).",
    table(
      ["Command", "What it does"],
      Object.entries(commands.COMMANDS_BY_TOOL).flatMap(([tool, own]) =>
        Object.entries(own).map(([name, meaning]) => [code(`${tool} ${name}`), sentence(meaning)]),
      ),
    ),
    "The commands that run and inspect jobs take these options:",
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
    "Howdah does not have these commands:",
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
    "These are the subcommands of `hadoop fs`, `hdfs dfs` and `howdah fs`.",
    table(
      ["Command", "What it does"],
      Object.entries(FS_SHELL_COMMANDS).map(([name, [form, meaning]]) => [
        code(`-${name} ${form}`),
        sentence(meaning),
      ]),
    ),
    insteadTable(UNSUPPORTED_FS_SHELL_COMMANDS, "-"),

    "## Classes",
    "These classes are built in, and may be named with any of the packages that Hadoop has them in. A job with any other class runs in Java if its Hadoop home has Java, and is otherwise refused.",
    table(
      ["Role", "Classes"],
      Object.entries(SUPPORTED_CLASSES).map(([role, names]) => [role, codes(names)]),
    ),

    "## Properties",
    `In a name, \`{a,b}\` stands for each of the alternatives, and \`*\` stands for any text.

A property that is not listed here is treated as your own, and is passed to the job's programs. Howdah warns about such a
property if its name is close to a listed name, or if the job sets it and its name starts with \`mapreduce.\`, \`mapred.\` or \`stream.\`.`,
    ...Object.entries(SUPPORTED_PROPERTIES).flatMap(([heading, properties]) => [
      `### ${heading}`,
      propertyTable("Meaning", properties),
    ]),
    "### Ignored",
    "A job's result does not depend on these properties, so Howdah ignores them without a warning.",
    propertyTable("Why it has no effect", IGNORED_PROPERTIES),
    "### Ignored with a warning",
    "These properties turn on features that Howdah lacks. There is no warning if the property is turned off, or if it comes from the site files.",
    propertyTable("What to do instead", UNSUPPORTED_PROPERTIES),
    "### Refused",
    "These properties name Java code that would change the result. A job that sets one runs in Java if its Hadoop home has Java, and is otherwise refused.",
    propertyTable("What to do instead", REJECTED_PROPERTIES),
    "### Old names",
    "The old and the current name of a property set the same value, and programs see the value under both names.",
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
  return page(parts);
}
