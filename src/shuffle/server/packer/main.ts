// The thread that reads map output for other workers. A small segment takes five system calls, which cost far
// less when they may block, and the worker's own thread never may.

import { parentPort } from "node:worker_threads";
import { pack } from "./pack.ts";
import type { FromPacker, Packing } from "./protocol.ts";

const answer = (message: FromPacker) => parentPort!.postMessage(message);

parentPort!.on("message", (packing: Packing) => {
  try {
    answer({ packed: pack(packing) });
  } catch (error) {
    answer({ error });
  }
});
