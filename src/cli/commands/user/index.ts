import { defineGroup } from "../../parser/command.ts";
import { add } from "./add.ts";
import { list } from "./list.ts";
import { remove } from "./remove.ts";
import { set } from "./set.ts";
import { token } from "./token.ts";

export const user = defineGroup("Manages who may use the cluster.", { add, set, list, remove, token });
