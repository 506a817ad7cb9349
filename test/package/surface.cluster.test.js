// All that programs may rely on is in test/fixtures/surface.txt. A line may be added, with SURFACE=add, and never removed.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as howdah from "howdah";
import { expect, test } from "vitest";
import { z } from "zod";
import { HADOOP_STREAMING_OPTIONS } from "../../src/hadoop/streaming/arguments.ts";
import { ERROR_CODES } from "../../src/model/errors.ts";
import { settingsSchema } from "../../src/server/config/schema.ts";
import { startCluster } from "../support/cluster.js";
import { declaredLines } from "../support/declared-types.js";
import { PROJECT } from "../support/sandbox.js";

const SNAPSHOT = join(PROJECT, "test/fixtures/surface.txt");
/** Their help is written apart from their parsers, so each parser is tried with all that its help lists. */
const OWN_HELP = ["streaming", "run", "exec"];

function libraryLines() {
  const types = readFileSync(join(PROJECT, "src/index.ts"), "utf8").matchAll(/export type \{([^}]*)\}/g);
  const cluster = howdah.connect({ url: "http://127.0.0.1:1", token: "unused" });
  const membersOf = (value) => [
    ...Object.keys(value),
    ...(value.constructor === Object ? [] : Object.getOwnPropertyNames(Object.getPrototypeOf(value))),
  ];
  const methods = Object.entries(cluster).flatMap(([name, value]) =>
    typeof value === "object" ? membersOf(value).map((member) => `${name}.${member}`) : name,
  );
  return [
    ...Object.keys(howdah).map((name) => `export ${name}`),
    ...[...types].flatMap(([, names]) => names.match(/\w+/g)).map((name) => `type ${name}`),
    ...methods.filter((name) => !/\.(constructor|rerunSpec|saveFile)$/.test(name)).map((name) => `cluster.${name}`),
    ...declaredLines()
      .filter((line) => !line.startsWith("ErrorCode:"))
      .map((line) => `declared ${line}`),
    ...ERROR_CODES.map((code) => `error ${code}`),
  ];
}

async function helpOf(box, ...words) {
  const { code, stdout, stderr } = await box.howdah(...words);
  expect(code, `howdah ${words.join(" ")}: ${stderr}`).toBe(0);
  return stdout;
}

async function commandLines(box, words) {
  const help = await helpOf(box, ...words, "--help");
  const flags = [...help.matchAll(/^ {2,6}(-.*?)(?: {2}|$)/gm)]
    .flatMap(([, column]) => [...column.matchAll(/(?<![\w-])(--?[a-z][\w-]*)( [^-\s])?/gi)])
    .map(([, flag, value]) => ({ flag, hasValue: value !== undefined }));
  if (OWN_HELP.includes(words[0]))
    await helpOf(box, ...words, ...flags.map(({ flag, hasValue }) => (hasValue ? `${flag}=x` : flag)), "--help");
  const parts = flags.flatMap(({ flag, hasValue }) => (hasValue ? [flag, `${flag} VALUE`] : flag));
  const lines = ["", ...parts].map((part) => `howdah ${words.join(" ")} ${part}`.trim());
  const verbs = help.split("\nCommands:")[1]?.match(/(?<=^ {2})(?!help)[a-z-]+/gm) ?? [];
  for (const verb of verbs) lines.push(...(await commandLines(box, [...words, verb])));
  return lines;
}

async function fileShellLines(box) {
  const usages = (await helpOf(box, "fs", "-help"))
    .match(/(?<=^\t)-.*/gm)
    .map((usage) => usage.match(/-\w[\w-]*/g));
  return usages.flatMap(([verb, ...flags]) => ["", ...flags].map((flag) => `howdah fs ${verb} ${flag}`.trim()));
}

/** Each field's path, each type or value that it may have, and whether it is always there or need not be. */
function fieldsOf(schema = {}, presence, path = "") {
  const {
    properties = {},
    required = [],
    items,
    additionalProperties,
    anyOf = [],
    oneOf = [],
    allOf = [],
  } = schema;
  const within = (name) => (path ? `${path}.${name}` : name);
  const values = schema.enum ?? (schema.const === undefined ? null : [schema.const]);
  const kinds = values?.map((value) => JSON.stringify(value)) ?? [schema.type ?? []].flat();
  return [
    ...(path ? kinds.filter((kind) => kind !== "object").map((kind) => `${path}: ${kind}`) : []),
    ...Object.entries(properties).flatMap(([name, inner]) => [
      within(name),
      ...(required.includes(name) === (presence === "always") ? [`${within(name)} (${presence})`] : []),
      ...(within(name) === "spec" ? specFieldsOf(inner) : fieldsOf(inner, presence, within(name))),
    ]),
    ...(additionalProperties ? fieldsOf(additionalProperties, presence, within("*")) : []),
    ...[items || [], anyOf, oneOf, allOf].flat().flatMap((inner) => fieldsOf(inner, presence, path)),
  ];
}

/** Below its own fields, a spec is what the package's functions make of it. */
const specFieldsOf = (schema) =>
  fieldsOf(schema, "optional", "spec").filter((line) => /^spec\.\w+(?![\w.])/.test(line));

function routeLines({ paths }) {
  const jsonIn = (body) => body?.content?.["application/json"]?.schema;
  const queryOf = (parameters) => ({
    properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  });
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { parameters = [], requestBody, responses }]) =>
      [
        "",
        ...fieldsOf(queryOf(parameters.filter((parameter) => parameter.in === "query")), "optional").map(
          (field) => `?${field}`,
        ),
        ...fieldsOf(jsonIn(requestBody), "optional").map((field) => `takes ${field}`),
        ...fieldsOf(jsonIn(responses[200]), "always")
          .filter((field) => !/\bcode: "/.test(field) || !ERROR_CODES.includes(JSON.parse(field.split(": ")[1])))
          .map((field) => `gives ${field}`),
      ].map((part) => `${method.toUpperCase()} ${path} ${part}`.trim()),
    ),
  );
}

const settingLines = () =>
  fieldsOf(z.toJSONSchema(settingsSchema, { io: "input", unrepresentable: "any" }), "optional").map(
    (field) => `setting ${field}`,
  );

test("nothing of the public surface is lost, and nothing is added to it unawares", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { box } = cluster;
  const names = new Set((await helpOf(box, "--help")).match(/(?<=howdah )(?!help|fs)[a-z][a-z-]*/g));
  const commands = await Promise.all([...names].map((name) => commandLines(box, [name])));
  const metrics = (await cluster.http("GET", "/metrics")).text.match(/(?<=^# TYPE )howdah_.*/gm);
  const now = new Set([
    ...libraryLines(),
    ...commands.flat(),
    ...HADOOP_STREAMING_OPTIONS.map((name) => `howdah streaming -${name}`),
    ...(await fileShellLines(box)),
    ...settingLines(),
    ...metrics.map((metric) => `metric ${metric}`),
    ...routeLines((await cluster.http("GET", "/api/v1/openapi.json")).json),
  ]);
  const read = () => readFileSync(SNAPSHOT, "utf8").split("\n").filter(Boolean);
  if (process.env.SURFACE === "add")
    writeFileSync(SNAPSHOT, `${[...new Set([...read(), ...now])].toSorted().join("\n")}\n`);
  const promised = new Set(read());
  expect({
    lost: [...promised].filter((line) => !now.has(line)),
    added: [...now].filter((line) => !promised.has(line)),
  }).toEqual({ lost: [], added: [] });
});
