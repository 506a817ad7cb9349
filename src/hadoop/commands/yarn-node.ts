// `yarn node`. Each worker is a node.

import * as yarn from "../../protocol/yarn.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { hadoopUsageError } from "../options/synopsis.ts";
import { parseStates, parseYarnOptions, YARN_OPTION } from "./arguments.ts";
import { HadoopBackend } from "./backend.ts";
import { YARN_NODE_OPTIONS } from "./command-tables.ts";
import { printLines, formatHadoopTable } from "./printing.ts";

const OPTIONS = { list: YARN_OPTION, all: YARN_OPTION, states: YARN_OPTION };

export async function yarnNode(words: string[], terminal: Terminal): Promise<number> {
  const makeUsageError = () => hadoopUsageError("yarn node", YARN_NODE_OPTIONS);
  const options = parseYarnOptions(words, OPTIONS, makeUsageError);
  if (!options.has("list")) throw makeUsageError();
  const states = parseStates(options.has("all") ? ["ALL"] : options.latest("states"), yarn.NODE_STATES, [
    "RUNNING",
  ]);
  const { cluster } = await HadoopBackend.open(terminal);
  const allWorkers = await cluster.workers.list();
  const workers = allWorkers.filter(({ state }) => states.includes(yarn.NODE_STATE_BY_WORKER_STATE[state]));
  const table = formatHadoopTable(workers, {
    "Node-Id": [16, yarn.nodeIdOf],
    "Node-State": [15, ({ state }) => yarn.NODE_STATE_BY_WORKER_STATE[state]],
    "Node-Http-Address": [17, yarn.nodeAddressOf],
    "Number-of-Running-Containers": [28, ({ runningTasks }) => runningTasks],
  });
  return printLines(`Total Nodes:${workers.length}`, table);
}
