import { defineGroup } from "../../parser/command.ts";
import { backup } from "./backup.ts";
import { copy } from "./copy.ts";
import { reload } from "./reload.ts";
import { start } from "./start.ts";

export const tracker = defineGroup("Runs a tracker, reloads its settings, and copies its state.", {
  start,
  reload,
  backup,
  copy,
});
