import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { packageFilePath } from "../../src/system/package-files.ts";

// A refused cache changes nothing but speed, so no other test would notice. The test runner's own V8 has other flags.
const CHECK = `const read = (suffix) => fs.readFileSync(process.argv[1].replace(/js$/, suffix));
const plain = new vm.Script(read("body.js") + " ").createCachedData();
const { cachedDataRejected } = new vm.Script(String(read("body.js")), { cachedData: read("cache") });
JSON.stringify({ cachedDataRejected, isRehearsed: read("cache").length > 1.5 * plain.length })`;

test.for(["howdah", "runner"])("V8 takes the compiled code of %s, with the functions that jobs call", (name) => {
  const printed = execFileSync(process.execPath, ["-p", CHECK, packageFilePath(`bin/${name}.js`)]);
  expect(JSON.parse(printed)).toEqual({ cachedDataRejected: false, isRehearsed: true });
});
