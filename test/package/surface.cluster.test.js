// test/fixtures/surface.txt lists what the user docs, the package's types and the OpenAPI document promise. A line may
// be added, with SURFACE=add, and is never removed.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as howdah from "howdah";
import { expect, test } from "vitest";
import { z } from "zod";
import { HADOOP_STREAMING_OPTIONS } from "../../src/hadoop/streaming/arguments.ts";
import { ERROR_CODES } from "../../src/model/errors.ts";
import { attemptInfo, jobSummary, workerInfo } from "../../src/protocol/schemas/api.ts";
import { settingsSchema } from "../../src/server/config/schema.ts";
import { startCluster } from "../support/cluster.js";
import { declaredLines } from "../support/declared-types.js";
import { PROJECT } from "../support/sandbox.js";

const SNAPSHOT = join(PROJECT, "test/fixtures/surface.txt");
/** The commands whose parsers are also tried with every option that their help lists. */
const JOB_COMMANDS = ["streaming", "run", "exec"];

/** Objects that several routes return. Each is listed once, in lines that start with `reply`. */
const SHARED_REPLIES = { JobSummary: jobSummary, AttemptInfo: attemptInfo, WorkerInfo: workerInfo };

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
  const declared = declaredLines().filter((line) => !line.startsWith("ErrorCode:"));
  // The client also has internal methods, which its declared type leaves out.
  const isDeclared = (name) => declared.some((line) => new RegExp(`^Cluster\\.${name}[(:]`).test(line));
  return [
    ...Object.keys(howdah).map((name) => `export ${name}`),
    ...[...types].flatMap(([, names]) => names.match(/\w+/g)).map((name) => `type ${name}`),
    ...methods.filter(isDeclared).map((name) => `cluster.${name}`),
    ...declared.map((line) => `declared ${line}`),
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
  if (JOB_COMMANDS.includes(words[0]))
    await helpOf(box, ...words, ...flags.map(({ flag, hasValue }) => (hasValue ? `${flag}=x` : flag)), "--help");
  // Every command has just been seen to answer --help, so that option needs no line for each.
  const parts = flags
    .filter(({ flag }) => flag !== "-h" && flag !== "--help")
    .map(({ flag, hasValue }) => (hasValue ? `${flag} VALUE` : flag));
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

/**
 * Lists each type or value that each field may have. `presence` is the promise to list too: that a reply `always` has a
 * field, or that a field of a request is `optional`. `findShared` names an object that is listed elsewhere.
 */
function fieldsOf(schema = {}, presence, path = "", findShared = () => undefined) {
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
  const alternatives = [items || [], anyOf, oneOf, allOf].flat();
  const shared = findShared(schema);
  const ownProperties = Object.entries(properties).filter(([name]) => !shared?.fields.includes(name));
  const values = schema.enum ?? (schema.const === undefined ? null : [schema.const]);
  const types = values?.map((value) => JSON.stringify(value)) ?? [schema.type ?? []].flat();
  if (types.length + alternatives.length === 0) types.push("any");

  const lines = [];
  if (shared) lines.push(path ? `${path}: ${shared.name}` : shared.name);
  // An object that has fields needs no line of its own.
  else if (path)
    lines.push(
      ...types.filter((type) => type !== "object" || !hasFields(schema)).map((type) => `${path}: ${type}`),
    );
  for (const [name, inner] of ownProperties) {
    if (required.includes(name) === (presence === "always")) lines.push(`${within(name)} (${presence})`);
    lines.push(
      ...(within(name) === "spec" ? specFieldsOf(inner) : fieldsOf(inner, presence, within(name), findShared)),
    );
  }
  if (additionalProperties) lines.push(...fieldsOf(additionalProperties, presence, within("*"), findShared));
  for (const inner of alternatives) lines.push(...fieldsOf(inner, presence, path, findShared));
  return lines;
}

const hasFields = ({ properties = {}, additionalProperties }) =>
  Object.keys(properties).length > 0 || Boolean(additionalProperties);

/** Only a spec's top-level fields are promised. The package's functions fill in what is below them. */
const specFieldsOf = (schema) =>
  fieldsOf(schema, "optional", "spec").flatMap((line) => {
    const [, field, rest] = /^(spec\.\w+)(.*)/.exec(line) ?? [];
    if (!field) return [];
    return rest.startsWith(".") ? `${field}: object` : line;
  });

/** Error codes have lines of their own. */
const isErrorCodeField = (field) =>
  /\bcode: "/.test(field) && ERROR_CODES.includes(JSON.parse(field.split(": ")[1]));

function routeLines({ paths }) {
  const sharedLines = [];
  const findShared = ({ properties = {}, required }) => {
    for (const [name, { shape }] of Object.entries(SHARED_REPLIES)) {
      const fields = Object.keys(shape);
      if (!fields.every((field) => field in properties)) continue;
      const own = { properties: Object.fromEntries(fields.map((field) => [field, properties[field]])), required };
      sharedLines.push(...fieldsOf(own, "always", name));
      return { name, fields };
    }
    return undefined;
  };
  const jsonIn = (body) => body?.content?.["application/json"]?.schema;
  const queryOf = (parameters) => ({
    properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  });
  const lines = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { parameters = [], requestBody, responses }]) =>
      [
        "",
        ...fieldsOf(queryOf(parameters.filter((parameter) => parameter.in === "query")), "optional").map(
          (field) => `?${field}`,
        ),
        ...fieldsOf(jsonIn(requestBody), "optional").map((field) => `takes ${field}`),
        ...fieldsOf(jsonIn(responses[200]), "always", "", findShared)
          .filter((field) => !isErrorCodeField(field))
          .map((field) => `gives ${field}`),
      ].map((part) => `${method.toUpperCase()} ${path} ${part}`.trim()),
    ),
  );
  return [...lines, ...sharedLines.filter((field) => !isErrorCodeField(field)).map((field) => `reply ${field}`)];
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
