// The thread that reads map output for other workers. A small segment takes five system calls, which cost far
// less when they may block, and the worker's own thread never may.

import { parentPort } from "node:worker_threads";
import { pack } from "./pack.ts";
import type { PackerReply, PackRequest } from "./protocol.ts";

const reply = (message: PackerReply) => parentPort!.postMessage(message);

parentPort!.on("message", (request: PackRequest) => {
  try {
    reply({ packed: pack(request) });
  } catch (error) {
    reply({ error });
  }
});
