// `hadoop java-bridge`, which the adapter starts as a child of a driver's JVM. It submits and follows that driver's jobs,
// and runs them if they are local.

import { promisify } from "node:util";
import { serveBridge, type BridgeCalls } from "../../../jvm/bridge.ts";
import { findJavaRemedy } from "../../../jvm/remedies.ts";
import { ScratchFolder } from "../../../local/scratch-folder.ts";
import type { Terminal } from "../../../terminal/terminal.ts";
import { HadoopBackend } from "../backend.ts";
import { requireJavaHome } from "../../java/layout.ts";
import { createClientCalls } from "./client-calls.ts";
import { DriverSession, warnAsHadoop } from "./driver-session.ts";
import { DriverStores } from "./driver-stores.ts";

/** A driver may be many jobs into its work, so it waits for longer than a tracker takes to restart or fail over. */
const DRIVER_PATIENCE_MS = 5 * 60_000;

/** Returns once the driver has exited and its local jobs have ended. */
export async function serveDriver(terminal: Terminal): Promise<number> {
  const home = requireJavaHome("A Java driver");
  let session: DriverSession | undefined;
  let clientCalls: BridgeCalls | undefined;
  // Making the folder also cleans up after killed drivers and jobs, before Hadoop checks that an output is free.
  let scratch: ScratchFolder | undefined;
  const getTemporaryFolder = async () => {
    scratch ??= await ScratchFolder.create(undefined);
    return scratch.workDirectory;
  };
  const stores = new DriverStores(getTemporaryFolder);
  const driverCalls: BridgeCalls = {
    ...stores.storeCalls.calls,
    findRemedy: (stackTrace: string) => findJavaRemedy(stackTrace, "driver") ?? null,
    // The backend is opened only for a driver that uses it, so that any other class runs without a token.
    async openClient() {
      if (session) return;
      const backend = await HadoopBackend.open(terminal, DRIVER_PATIENCE_MS);
      session = new DriverSession(home, backend.jobs, await getTemporaryFolder(), stores);
      clientCalls = createClientCalls(backend, session);
    },
  };

  // This process goes on after a signal, because a driver's shutdown hooks may still make calls.
  const killLocalJobs = () => void session?.killLocalJobs().catch((error: unknown) => warnAsHadoop(String(error)));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, killLocalJobs);
  // A write fails if the driver has just exited, and then stdin ends too.
  process.stdout.on("error", () => {});
  const write = promisify(process.stdout.write.bind(process.stdout) as (bytes: Buffer, done: () => void) => void);
  const connection = { requests: process.stdin, sendReply: (bytes: Buffer) => write(bytes).catch(() => {}) };
  try {
    await serveBridge(connection, () => ({ ...driverCalls, ...clientCalls }));
  } finally {
    await session?.close();
    await stores.close();
    scratch?.remove();
  }
  return 0;
}
