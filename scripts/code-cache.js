// Compiling a program's bundle takes longer than a small job's own work. So the bundle becomes NAME.body.js, V8's code
// cache for it is NAME.cache, and NAME.js is a few lines that load the two. Another version of V8 rejects the cache,
// and compiles the bundle as usual.
//
// V8 compiles a function when it is first called, and a cache of all of them would be slow to load. So each cache is
// taken after a small job of each kind has run.

import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { Script } from "node:vm";

const JOB = `import { defineJob } from "howdah";
export default defineJob({ map: (line: string, emit) => emit(line, 1), combine: (a, b) => a + b });`;

/**
 * A command job's runner changes V8's flags, so the cache that it saves suits no other runner. It must not run last.
 */
const WARM_UP_JOBS = [
  "exec -- true",
  "streaming -input in -output streamed -mapper cat -reducer cat",
  "run job.ts --input in --output counted",
];

/**
 * Returns code that saves the cache. A runner is killed in the end, so it saves when each attempt ends, not on exit.
 */
const cacheSaverOf = (name) => `const { renameSync, writeFileSync } = require("node:fs");
const send = process.send?.bind(process);
const draft = __dirname + "/${name}.draft";
function save() {
  writeFileSync(draft, script.createCachedData());
  renameSync(draft, __dirname + "/${name}.cache");
}
function saveAndSend(message, sent) {
  if (message.kind === "ended") save();
  return send(message, sent);
}
if (send) process.send = saveAndSend;
else process.on("exit", save);
`;

const loaderOf = (name, saving = "") => `#!/usr/bin/env node
"use strict";
const { readFileSync } = require("node:fs");
const filename = __dirname + "/${name}.body.js";
const cachedData = readFileSync(__dirname + "/${name}.cache");
const script = new (require("node:vm").Script)(readFileSync(filename, "latin1"), { filename, cachedData });
${saving}script.runInThisContext()(require, __filename, __dirname, (specifier) => import(specifier));
`;

/** `folder` has a CommonJS bundle for each name. */
export function addCodeCaches(folder, names) {
  const writeLoaders = (savingFor) => {
    for (const name of names) writeFileSync(join(folder, `${name}.js`), loaderOf(name, savingFor?.(name)));
  };
  for (const name of names) wrap(join(folder, name));
  writeLoaders(cacheSaverOf);
  try {
    runWarmUpJobs(resolve(folder, "howdah.js"));
  } finally {
    writeLoaders();
  }
}

/** Turns the bundle STEM.js into a function expression in STEM.body.js, and writes a first cache for it. */
function wrap(stem) {
  const code = readFileSync(`${stem}.js`, "utf8")
    .replace(/^#!.*/, "")
    // Code that comes from a cache cannot use `import()`, so the loader lends it its own.
    .replace(/(?<![\w.$])import\(/g, "importModule(")
    // Node reads ASCII several times faster than UTF-8.
    .replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const body = `(function (require, __filename, __dirname, importModule) {${code}\n})`;
  writeFileSync(`${stem}.body.js`, body);
  writeFileSync(`${stem}.cache`, new Script(body, { filename: `${basename(stem)}.body.js` }).createCachedData());
}

/** Where jobs cannot run, as in some builders' sandboxes, the caches just hold fewer functions. */
function runWarmUpJobs(howdah) {
  const cwd = mkdtempSync(join(tmpdir(), "warm-up-"));
  try {
    writeFileSync(join(cwd, "in"), "b\na\n");
    writeFileSync(join(cwd, "job.ts"), JOB);
    for (const words of WARM_UP_JOBS) {
      const env = { PATH: process.env.PATH, HOME: cwd, TMPDIR: cwd };
      const options = { cwd, env, encoding: "utf8", timeout: 60_000 };
      const { status, stderr } = spawnSync(process.execPath, [howdah, ...words.split(" ")], options);
      if (status !== 0)
        console.warn(`Jobs will start a little slower, since \`howdah ${words}\` failed:\n${stderr}`);
    }
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
