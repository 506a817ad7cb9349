// The options that `howdah up` and `howdah worker start` share.

import { MAX_SLOTS } from "../../model/limits.ts";
import type { OptionTable } from "../parser/options.ts";
import { integer, size } from "./value-parsers.ts";

export const WORKER_OPTIONS = {
  slots: {
    value: "N",
    description: "Offers this many CPUs to tasks. A task takes one, unless its job asks for more.",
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
    description:
      "Runs users' tasks under the worker's own OS account. A worker that is root does so only for users who have no `--os-user`.",
    details:
      "Those users can read one another's files and the worker's token. See [OS accounts](../guides/security.md#os-accounts).",
  },
} as const satisfies OptionTable;
