// The packer thread, which reads map output for other workers. A small segment takes five system calls. Blocking calls
// are far cheaper than asynchronous ones, and the worker's main thread must never block.

import { parentPort } from "node:worker_threads";
import { assertDefined } from "../../../util/assert.ts";
import { pack } from "./pack.ts";
import type { PackerReply, PackRequest } from "./protocol.ts";

const port = assertDefined(parentPort, "the packer runs as a thread");
const reply = (message: PackerReply) => port.postMessage(message);

port.on("message", (request: PackRequest) => {
  try {
    reply({ packed: pack(request) });
  } catch (error) {
    reply({ error });
  }
});
