// All that programs may rely on is in test/fixtures/surface.txt. A line may be added, with SURFACE=add, and never removed.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as howdah from "howdah";
import { expect, test } from "vitest";
import { ERROR_CODES } from "../../src/model/errors.ts";
import { startCluster } from "../support/cluster.js";
import { PROJECT } from "../support/sandbox.js";

const SNAPSHOT = join(PROJECT, "test/fixtures/surface.txt");
const GROUPS = ["job", "cache", "queue", "worker", "user", "token", "tracker", "pool"];
const COMMANDS = ["streaming", "run", "exec", "init", "up", "login", "logout", "audit", "ui", "hadoop-home"];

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
    ...methods.filter((name) => !/\.(constructor|recipe|saveFile)$/.test(name)).map((name) => `cluster.${name}`),
    ...ERROR_CODES.map((code) => `error ${code}`),
  ];
}

async function commandLines(box, words) {
  const { code, stdout } = await box.howdah(...words, "--help");
  expect(code, words.join(" ")).toBe(0);
  const options = [...stdout.matchAll(/^ {2,6}(-.*?)(?: {2}|$)/gm)].flatMap(([, column]) =>
    column.match(/(?<![\w-])--?[a-z][\w-]*/gi),
  );
  const lines = ["", ...options].map((option) => `howdah ${words.join(" ")} ${option}`.trim());
  const verbs =
    words.length === 1 && GROUPS.includes(words[0])
      ? stdout.split("Commands:")[1].match(/(?<=^ {2})(?!help)[a-z-]+/gm)
      : [];
  for (const verb of verbs) lines.push(...(await commandLines(box, [...words, verb])));
  return lines;
}

/** Two levels deep, which leaves out the inside of a spec. */
function fieldsOf({ properties = {}, items, anyOf = [], oneOf = [] } = {}, depth = 2) {
  if (depth === 0) return [];
  const own = Object.entries(properties).flatMap(([name, inner]) => [
    name,
    ...fieldsOf(inner, depth - 1).map((field) => `${name}.${field}`),
  ]);
  return [...own, ...[items ?? [], anyOf, oneOf].flat().flatMap((inner) => fieldsOf(inner, depth))];
}

function routeLines({ paths }) {
  const jsonIn = (body) => body?.content?.["application/json"]?.schema;
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { parameters = [], requestBody, responses }]) =>
      [
        "",
        ...parameters.filter((parameter) => parameter.in === "query").map(({ name }) => `?${name}`),
        ...fieldsOf(jsonIn(requestBody)).map((field) => `takes ${field}`),
        ...fieldsOf(jsonIn(responses[200]), 1).map((field) => `gives ${field}`),
      ].map((part) => `${method.toUpperCase()} ${path} ${part}`.trim()),
    ),
  );
}

test("nothing of the public surface is lost, and nothing is added to it unawares", async () => {
  const cluster = await startCluster({ workers: 0 });
  const commands = await Promise.all([...GROUPS, ...COMMANDS].map((name) => commandLines(cluster.box, [name])));
  const now = new Set([
    ...libraryLines(),
    ...commands.flat(),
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
