import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findPropertyRule } from "../../src/hadoop/compatibility/property-checks.ts";
import { PROJECT } from "../support/sandbox.js";
import { compatibilityPage } from "./compatibility-page.js";

test("the compatibility page is current", async () => {
  await expect(await compatibilityPage()).toMatchFileSnapshot("../../docs/reference/hadoop-compatibility.md");
});

// The catalogue describes streaming jobs, which have no JVM. A Java job's properties go to Hadoop's own classes.
const JAVA_TRANSLATION = join(PROJECT, "src/hadoop/java/");

test("every property that the code of streaming jobs looks up is listed as honoured", () => {
  const lookUp = /properties\.get(?:String|Integer|Boolean|Fraction)\(\s*["`]([a-z][^"`]*)["`]/g;
  const names = ["src/hadoop", "src/client", "src/local"]
    .flatMap((folder) =>
      readdirSync(join(PROJECT, folder), { recursive: true }).map((name) => join(PROJECT, folder, name)),
    )
    .filter((path) => path.endsWith(".ts") && !path.startsWith(JAVA_TRANSLATION))
    .flatMap((path) =>
      [...readFileSync(path, "utf8").matchAll(lookUp)].map(([, name]) => name.replace("${side}", "map")),
    )
    .filter((name) => !name.includes("${"));
  expect(names.length).toBeGreaterThan(50);
  expect(names.filter((name) => findPropertyRule(name)?.support !== "honoured")).toEqual([]);
});
