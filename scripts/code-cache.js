// Parsing a program's bundle takes longer than a small job's own work. So the bundle becomes NAME.body.js, V8's
// compiled form of it NAME.cache, and NAME.js a few lines that load the two. Another V8 refuses the cache, and parses.

import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { Script } from "node:vm";

const loaderOf = (name) => `#!/usr/bin/env node
"use strict";
const { readFileSync } = require("node:fs");
const filename = __dirname + "/${name}.body.js";
const cachedData = readFileSync(__dirname + "/${name}.cache");
const script = new (require("node:vm").Script)(readFileSync(filename, "utf8"), { filename, cachedData });
script.runInThisContext()(require, __filename, __dirname, (specifier) => import(specifier));
`;

/** `stem` is a CommonJS bundle's path, without its suffix. */
export function addCodeCache(stem) {
  // Code that comes from a cache cannot use `import()`, so the loader lends it its own.
  const code = readFileSync(`${stem}.js`, "utf8")
    .replace(/^#!.*/, "")
    .replace(/(?<![\w.$])import\(/g, "importModule(");
  const body = `(function (require, __filename, __dirname, importModule) {${code}\n})`;
  writeFileSync(`${stem}.body.js`, body);
  writeFileSync(`${stem}.cache`, new Script(body).createCachedData());
  writeFileSync(`${stem}.js`, loaderOf(basename(stem)));
}
