// The options that `howdah up` and `howdah worker start` share.

import { MAX_SLOTS } from "../../model/limits.ts";
import type { OptionTable } from "../parser/options.ts";
import { integer, size } from "./value-parsers.ts";

export const WORKER_OPTIONS = {
  slots: {
    value: "N",
    description: "Runs this many tasks at a time.",
    default: "one for each core",
    parse: integer(1, MAX_SLOTS),
  },
  cacheSize: {
    value: "SIZE",
    description: "Limits a worker's dependency cache to this size.",
    default: "`10G`",
    details: "Unfinished downloads count, and each file and folder counts 4 KiB beyond its size.",
    parse: size,
  },
  sharedAccount: {
    description: "Runs the tasks of users who have no OS account under the worker's own account.",
    details: "See [Security](../guides/security.md).",
  },
} as const satisfies OptionTable;
