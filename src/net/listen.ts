import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { badOptionError, systemErrorCode } from "../model/errors.ts";

const LISTEN_ERROR_REASONS: Record<string, string> = {
  EADDRINUSE: "another program has that port",
  EADDRNOTAVAIL: "that is not an address of this machine",
  EACCES: "only root may use that port",
  ENOTFOUND: "that name is not known",
  EAI_AGAIN: "that name is not known",
};

/** Starts a server, and resolves to its port. An error names `option` as the way to choose another address. */
export async function listen(server: Server, host: string, port: number, option: string): Promise<number> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    const reason = LISTEN_ERROR_REASONS[systemErrorCode(error) ?? ""];
    if (reason === undefined) throw error;
    throw badOptionError(
      `Howdah cannot listen on ${host}, port ${port}: ${reason}.`,
      `Choose another with ${option}.`,
    );
  }
}
