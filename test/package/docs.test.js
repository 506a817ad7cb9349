// What a reader is told to type or to follow.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { ERROR_CODES } from "../../src/model/errors.ts";
import { parseSettings } from "../../src/server/config/parse.ts";
import { executable, HOWDAH, PROJECT, sandbox } from "../support/sandbox.js";

const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  "examples/README.md",
  ...readdirSync(join(PROJECT, "docs"), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

const HOWDAH_SCRIPT = executable(`#!/bin/sh\nexec '${HOWDAH.join("' '")}' "$@"\n`);

const read = (page) => readFileSync(join(PROJECT, page), "utf8");
const proseOf = (page) => read(page).replace(/```[^]*?```/g, "");
const blocksOf = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, "gm"))].map(([, text]) => text);
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link leads to a file and a heading, and the index leads to every page", () => {
  const broken = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(join(PROJECT, target)) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
  const index = read("docs/README.md");
  const manual = PAGES.filter((page) => page.startsWith("docs/") && page !== "docs/README.md");
  expect(manual.filter((page) => !index.includes(`](${relative("docs", page)})`))).toEqual([]);
});

test.for([
  "guides/run-a-cluster",
  "getting-started/first-cluster",
  "guides/migrate-from-hadoop",
  "guides/autoscaling",
  "concepts/scheduling",
  "guides/s3-and-hdfs",
])("a tracker accepts the settings in docs/%s.md", (name) => {
  const shown = parse(blocksOf(`docs/${name}.md`, "yaml")[0]);
  const file = stringify({ version: 1, queues: { default: null }, ...shown });
  expect([...parseSettings(file, name).queues.keys()]).toContain("default");
});

test("the reference lists every error code, and troubleshooting quotes only real ones", () => {
  const reference = read("docs/reference/error-codes.md");
  expect(ERROR_CODES.filter((code) => !reference.includes(`\`${code}\``))).toEqual([]);

  const quoted = [...read("docs/guides/troubleshooting.md").matchAll(/\[([A-Z_]+)\]`/g)].map(([, code]) => code);
  expect(quoted).not.toEqual([]);
  expect(quoted.filter((code) => !ERROR_CODES.includes(code))).toEqual([]);
});

test("the jobs on the installation page run as they are written", async () => {
  const box = sandbox({ "bin/howdah": HOWDAH_SCRIPT });
  const blocks = blocksOf("docs/getting-started/installation.md", "sh");
  const script = blocks.filter((block) => !block.includes("npm install")).join("");
  const { code, stdout, stderr } = await box.spawn(["sh", "-ec", script], {
    PATH: `${box.path("bin")}:${process.env.PATH}`,
  }).done;
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("elephant\t2\n");
  expect(stdout).toMatch(/ 2 elephant\t\n/);
  expect(stdout).toContain("task 1\ntask 2\ntask 3\n");
});

test("the first job runs as it is written, on rotated logs", async () => {
  const hit = (url, status, size) =>
    `192.0.2.1 - - [24/Dec/2026:10:00:00 +0000] "GET ${url} HTTP/1.1" ${status} ${size} "-" "curl"\n`;
  const box = sandbox({
    "bin/howdah": HOWDAH_SCRIPT,
    "job.ts": blocksOf("docs/getting-started/first-job.md", "ts")[0],
    "logs/web1/access.log": hit("/today", 200, 1),
    "logs/web1/access.log.1": hit("/", 200, 10) + hit("/a?b=1", 404, 5),
    "logs/web1/access.log.2.gz": gzipSync(`${hit("/", 304, "-")}192.0.2.1 - - [24/Dec\n`),
    "logs/web1/error.log.1": "no such file\n",
    "logs/web2/access.log.1": "",
  });
  const { code, stdout, stderr } = await box.spawn(
    ["sh", "-ec", blocksOf("docs/getting-started/first-job.md", "sh").join("")],
    {
      PATH: `${box.path("bin")}:${process.env.PATH}`,
    },
  ).done;
  expect(code, stderr).toBe(0);
  const report = "key,hits,errors,bytes\n/,2,0,10\n/a,1,1,5\n";
  const bad = { file: box.path("logs/web1/access.log.2.gz"), line: 2, reason: "it is not a request" };
  expect(stdout).toBe(`${report}${report}${JSON.stringify({ ...bad, text: "192.0.2.1 - - [24/Dec" })}\n`);
});
