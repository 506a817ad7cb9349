import { defineGroup } from "../../parser/command.ts";
import { list } from "./list.ts";
import { start } from "./start.ts";
import { stop } from "./stop.ts";

export const queue = defineGroup("Lists, stops and starts queues.", { list, stop, start });
