import { defineGroup } from "../../parser/command.ts";
import { list } from "./list.ts";
import { revoke } from "./revoke.ts";

export const token = defineGroup("Lists and revokes tokens.", { list, revoke });
