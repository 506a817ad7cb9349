import type { IncomingMessage } from "node:http";
import { WebSocket, type ClientOptions } from "ws";
import { unmapIpv4Address } from "../../net/addresses.ts";
import { readErrorResponse } from "../../net/peer-client.ts";
import type { TlsOptions } from "../../net/tls-trust.ts";
import { API_ROOT } from "../../protocol/api.ts";
import type { HelloMessage, WorkerToTrackerMessage } from "../../protocol/schemas/worker-link.ts";
import {
  HEARTBEAT_INTERVAL_MS,
  MAX_LINK_MESSAGE_BYTES,
  type TrackerToWorkerMessage,
} from "../../protocol/worker-link.ts";
import { deferred } from "../../util/deferred.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";

/** A connection that is silent for this long is dropped, in time to reconnect before the tracker's own timeout. */
const IDLE_TIMEOUT_MS = 8000;

export interface TrackerSocketListener {
  /** `localAddress` is the address from which this machine reaches the tracker. */
  createHello(localAddress: string): Promise<HelloMessage>;
  /** An exception from this method ends the connection. */
  onMessage(message: TrackerToWorkerMessage): void;
  onHeartbeatDue(): void;
}

/** One WebSocket to a tracker. `TrackerLink` makes a new one whenever this one ends. */
export class TrackerSocket {
  /** Rejects with the reason when the connection has ended, which is the only way in which it settles. */
  readonly ended: Promise<never>;
  readonly #socket: WebSocket;
  #isClosing = false;

  constructor(tracker: { url: string; tls: TlsOptions; token: string }, listener: TrackerSocketListener) {
    const socket = new WebSocket(`${tracker.url.replace(/^http/, "ws")}${API_ROOT}/worker/link`, {
      ...(tracker.tls as ClientOptions),
      headers: { authorization: `Bearer ${tracker.token}` },
      maxPayload: MAX_LINK_MESSAGE_BYTES,
      perMessageDeflate: false,
    });
    this.#socket = socket;
    const { promise, reject: end } = deferred<never>();
    const watchdog = new WatchdogTimer(IDLE_TIMEOUT_MS, () => end(new Error("it stopped answering")));
    const heartbeatTimer = setInterval(() => listener.onHeartbeatDue(), HEARTBEAT_INTERVAL_MS);
    socket.on("error", end);
    socket.on("close", () => end(new Error("it closed the connection")));
    socket.on("unexpected-response", (_request, response) => {
      void readErrorResponse(response, tracker.url).then(end);
    });
    socket.on("upgrade", ({ socket: tcpSocket }: IncomingMessage) => {
      tcpSocket.on("data", () => watchdog.reset()); // Part of a large message counts as a sign of life too.
      socket.once("open", () => {
        const localAddress = unmapIpv4Address(tcpSocket.localAddress!);
        listener.createHello(localAddress).then((hello) => socket.send(JSON.stringify(hello)), end);
      });
    });
    socket.on("message", (data: Buffer) => {
      try {
        if (!this.#isClosing) listener.onMessage(JSON.parse(data.toString()) as TrackerToWorkerMessage);
      } catch (error) {
        end(error);
      }
    });
    this.ended = promise.finally(() => {
      watchdog.stop();
      clearInterval(heartbeatTimer);
      socket.removeAllListeners("message");
      socket.terminate();
    });
  }

  /** Drops the message unless the connection is open. */
  send(message: WorkerToTrackerMessage): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** Ignores all later messages, and gives what has been sent a moment to arrive. */
  close(): void {
    this.#isClosing = true;
    this.#socket.close();
    setTimeout(() => this.#socket.terminate(), HEARTBEAT_INTERVAL_MS).unref();
  }
}
