// Each case is a small streaming job, with the result that Apache Hadoop 3.4.2 gave for it. README.md has their format.

import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync, inflateSync } from "node:zlib";
import { expect } from "vitest";
import { countersIn, sandbox } from "../support/sandbox.js";

const folder = new URL("cases/", import.meta.url);
export const CASES = readdirSync(folder).map((name) => JSON.parse(readFileSync(new URL(name, folder), "utf8")));

function bytesOf(content) {
  if (typeof content === "string") return Buffer.from(content);
  if (Array.isArray(content)) return Buffer.concat(content.map(bytesOf));
  if ("base64" in content) return Buffer.from(content.base64, "base64");
  return Buffer.from("repeat" in content ? content.repeat.repeat(content.times) : content.text);
}

const raw = (content) => bytesOf(content).toString("latin1");
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
const layOut = (files) =>
  sandbox(mapValues(files, (content) => ({ text: bytesOf(content), executable: content.executable })));

function readPart(box, path) {
  const bytes = box.read(path, null);
  if (path.endsWith(".gz")) return gunzipSync(bytes).toString("latin1");
  if (path.endsWith(".deflate")) return inflateSync(bytes).toString("latin1");
  return bytes.toString("latin1");
}

function checkOutput(box, { outputDir = "out", successMarker = true, parts, sortedParts, sortedLines }) {
  const names = box.list(outputDir).filter((name) => name !== "_SUCCESS");
  expect(box.has(`${outputDir}/_SUCCESS`)).toBe(successMarker);
  const found = Object.fromEntries(names.map((name) => [name, readPart(box, `${outputDir}/${name}`)]));
  if (parts) return expect(found).toEqual(mapValues(parts, raw));
  for (const name of names) expect(name).toMatch(/^part-\d{5}$/);
  const contents = Object.values(found);
  if (sortedParts) return expect(contents.toSorted()).toEqual(sortedParts.map(raw).toSorted());
  const lines = contents.flatMap((text) => text.match(/[^\n]*\n|[^\n]+/g) ?? []);
  return expect(lines.toSorted()).toEqual(sortedLines.map((line) => `${raw(line)}\n`).toSorted());
}

/** Runs a case and returns its stderr. `env` may point the job at a cluster. */
export async function checkCase({ files, before: earlierJobs = [], args, expect: wanted }, env = {}) {
  const box = layOut(files);
  Object.assign(box.env, env);
  for (const earlier of earlierJobs) expect(await box.streaming(earlier)).toMatchObject({ code: 0 });
  const before = box.list();
  const { code, stderr } = await box.streaming(args);

  expect(code === 0, stderr).toBe(wanted.succeeds);
  expect(stderr).not.toContain("[INTERNAL]");
  if (wanted.succeeds) checkOutput(box, wanted);
  else expect(box.list()).toEqual(before);
  for (const [group, counters] of Object.entries(wanted.counters ?? {})) {
    const found = mapValues(counters, (_, name) => countersIn(stderr)[group]?.[name] ?? null);
    expect(found).toEqual(mapValues(counters, (value) => value?.toString() ?? null));
  }
  expect(mapValues(files, (_, path) => box.read(path, "latin1"))).toEqual(mapValues(files, raw));
  expect(box.leftovers()).toEqual([]);
  return stderr;
}
