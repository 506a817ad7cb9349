import { defineGroup } from "../../parser/command.ts";
import { list } from "./list.ts";

export const pool = defineGroup("Lists the pools, which start workers on Slurm or Kubernetes.", { list });
