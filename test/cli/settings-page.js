// Generates docs/reference/settings.md.

import { z } from "zod";
import { ENVIRONMENT_VARIABLES } from "../../src/cli/environment-variables.ts";
import { settingsSchema } from "../../src/server/config/schema.ts";
import { code, codes, page, table } from "../support/markdown.js";

/** The heading and the introduction of each group of settings that has a table of its own. */
const GROUPS = {
  limits: [
    "Limits",
    "[Admission](error-codes.md#admission) has the errors of the limits that are checked when a job is submitted. [Limits](limits.md) lists the limits that are fixed.",
  ],
  keep: ["Retention", "These times count only while the tracker runs, and do not follow the system clock."],
  s3: ["S3", "These settings control the [renewal](../guides/s3-and-hdfs.md#renewal) of jobs' temporary keys."],
  hdfs: [
    "HDFS",
    "These settings control the [renewal](../guides/s3-and-hdfs.md#renewal) of jobs' delegation tokens.",
  ],
};

/** Lists the settings of an object's JSON Schema. A property without a description is a group of further settings. */
function listSettings({ properties, required = [] }, prefix = "") {
  return Object.entries(properties).flatMap(([key, schema]) => {
    if (schema.description) return { ...schema, name: prefix + key, isRequired: required.includes(key) };
    if (schema.properties) return listSettings(schema, `${prefix}${key}.`);
    throw new Error(`The setting ${prefix}${key} has no description.`);
  });
}

function formatDefault({ default: value, whenUnset, isRequired }) {
  if (value === undefined) return whenUnset ?? (isRequired ? "required" : "none");
  if (typeof value !== "object") return code(String(value));
  return Object.keys(value).length === 0 ? "none" : code(JSON.stringify(value));
}

const settingsTable = (settings) =>
  table(
    ["Setting", "Meaning", "Default"],
    settings.map((setting) => [code(setting.name), setting.description, formatDefault(setting)]),
  );

function poolBlocks(poolSchemas) {
  const kinds = poolSchemas.map(({ properties: { kind, ...properties }, required }) => ({
    kind: kind.const,
    settings: listSettings({ properties, required }),
  }));
  const isCommon = ({ name, description }) =>
    kinds.every(({ settings }) =>
      settings.some((other) => other.name === name && other.description === description),
    );
  const kindSetting = {
    name: "kind",
    description: `Where the workers run: ${codes(
      kinds.map(({ kind }) => kind),
      " or ",
    )}.`,
    isRequired: true,
  };
  return [
    "## Pools",
    `Each key under \`pools\` names a [pool](../guides/autoscaling.md), which has these settings. \`howdah up --pool\` has
[options](commands.md#howdah-up) for the most common ones.`,
    settingsTable([kindSetting, ...kinds[0].settings.filter(isCommon)]),
    ...kinds.flatMap(({ kind, settings }) => [
      `### Pools of the kind ${code(kind)}`,
      settingsTable(settings.filter((setting) => !isCommon(setting))),
    ]),
  ];
}

export function settingsPage() {
  const schema = z.toJSONSchema(settingsSchema, { io: "input", unrepresentable: "any" });
  const { queues, pools, ...properties } = schema.properties;
  const settings = listSettings({ ...schema, properties });
  const groupOf = ({ name }) => Object.keys(GROUPS).find((group) => name.startsWith(`${group}.`));
  const { oneOf, anyOf } = pools.additionalProperties;
  return page([
    "# Settings",
    `<!-- Generated from src/server/config and src/cli/environment-variables.ts. To update it, run: npx vitest run reference-pages -u -->`,
    `This page lists every key of the tracker's settings file, and then the [environment variables](#environment-variables).
[Run a cluster](../guides/run-a-cluster.md#settings) says where the file is and when the tracker reads it again.`,
    `A name such as \`limits.specSize\` means the key \`specSize\` under the key \`limits\`. A size needs its unit, as in \`512M\`,
and units are powers of 1,024. A duration needs its unit too, as in \`30s\`, \`12h\` or \`7d\`.`,
    "## General",
    settingsTable(settings.filter((setting) => !groupOf(setting))),
    "## Queues",
    `Each key under \`queues\` names a queue, which has these settings. There must be at least one queue. The file that a tracker
writes has one, named \`default\`. [Scheduling](../concepts/scheduling.md#which-job-goes-next) explains how queues share the cluster.`,
    settingsTable(listSettings(queues.additionalProperties)),
    ...Object.entries(GROUPS).flatMap(([group, [title, introduction]]) => [
      `## ${title}`,
      introduction,
      settingsTable(settings.filter((setting) => groupOf(setting) === group)),
    ]),
    ...poolBlocks(oneOf ?? anyOf),
    "## Environment variables",
    "[Streaming jobs](../guides/streaming-jobs.md) lists the further variables that a streaming job's programs get.",
    ...Object.entries(ENVIRONMENT_VARIABLES).flatMap(([title, variables]) => [
      `### ${title}`,
      table(
        ["Variable", "Meaning"],
        Object.entries(variables).map(([names, meaning]) => [codes(names.split(", ")), meaning]),
      ),
    ]),
  ]);
}
