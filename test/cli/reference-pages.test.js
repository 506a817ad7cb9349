import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ENVIRONMENT_VARIABLES } from "../../src/cli/environment-variables.ts";
import { PROJECT } from "../support/sandbox.js";
import { commandsPage } from "./commands-page.js";
import { settingsPage } from "./settings-page.js";

test("the command reference is current", async () => {
  await expect(await commandsPage()).toMatchFileSnapshot("../../docs/reference/commands.md");
});

test("the settings reference is current, and every setting has a description", async () => {
  await expect(await settingsPage()).toMatchFileSnapshot("../../docs/reference/settings.md");
});

test("the table of environment variables has exactly the HOWDAH_ variables of the source", () => {
  const sources = readdirSync(join(PROJECT, "src"), { recursive: true })
    .filter((path) => path.endsWith(".ts") && path !== "cli/environment-variables.ts")
    .map((path) => readFileSync(join(PROJECT, "src", path), "utf8"))
    .join("\n");
  const isConstant = (name) => sources.includes(`const ${name} =`);
  const used = [...new Set(sources.match(/\bHOWDAH_[A-Z_]+/g))].filter((name) => !isConstant(name));
  const listed = Object.values(ENVIRONMENT_VARIABLES)
    .flatMap((variables) => Object.keys(variables).flatMap((names) => names.split(", ")))
    .filter((name) => name.startsWith("HOWDAH_"));
  expect(listed.toSorted()).toEqual(used.toSorted());
});
