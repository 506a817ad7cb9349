import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { PROJECT } from "../support/sandbox.js";

const TYPES = join(PROJECT, "dist/types");
const paths = readdirSync(TYPES, { recursive: true })
  .filter((name) => name.endsWith(".d.ts"))
  .map((name) => join(TYPES, name));
const allText = paths.map((path) => readFileSync(path, "utf8")).join("\n");

test("the declared types compile, and need no package but Node's types", () => {
  const program = ts.createProgram(paths, {
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2023.d.ts"],
    types: ["node"],
    strict: true,
  });
  const errors = paths.flatMap((path) => program.getSemanticDiagnostics(program.getSourceFile(path)));
  expect(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n"))).toEqual([]);
  expect(allText.match(/(?:from |import\()"(?!\.|node:)[^"]+"/g)).toBeNull();
});

test("the declared types show nothing that is internal", () => {
  const internal =
    /\b(isWorkersFault|damagedMap|isStandby|isInDoubt|landmarks|neededOutputs|TaskWork|JobRecord)\b/g;
  expect(allText.match(internal)).toBeNull();
});
