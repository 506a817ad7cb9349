import { defineGroup } from "../../parser/command.ts";
import { check } from "./check.ts";
import { list } from "./list.ts";
import { prune } from "./prune.ts";

export const cache = defineGroup("Lists, checks and prunes the dependency cache.", { list, check, prune });
