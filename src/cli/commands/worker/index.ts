import { defineGroup } from "../../parser/command.ts";
import { drain } from "./drain.ts";
import { list } from "./list.ts";
import { resume } from "./resume.ts";
import { start } from "./start.ts";
import { token } from "./token.ts";

export const worker = defineGroup("Runs, lists and drains workers.", { start, list, drain, resume, token });
