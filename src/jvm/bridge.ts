// Howdah's end of the bridge to the Java adapter (java/howdah/bridge/Bridge.java). The JVM makes every call, one at a
// time. A request is `[method, arguments]`, a reply is `{ result }` or `{ error }`, and each follows its u32 length.

import { toFailure, unsupportedError } from "../model/errors.ts";
import { MAX_BRIDGE_MESSAGE_BYTES } from "../model/limits.ts";
import { decodeValue, encodeValue, type BridgeValue } from "./value-codec.ts";

const LENGTH_BYTES = 4;

/** The functions that a JVM may call, by name. The adapter is trusted to pass arguments of the declared types. */
export type BridgeCalls = Record<string, (...args: never[]) => BridgeValue | void | Promise<BridgeValue | void>>;

export interface BridgeConnection {
  /** The JVM's requests. A chunk must stay unchanged after it is yielded. */
  requests: AsyncIterable<Buffer>;
  sendReply(bytes: Buffer): Promise<unknown>;
}

/** Answers calls until the JVM closes its end. An error from a function becomes an exception in the JVM. */
export async function serveBridge(connection: BridgeConnection, currentCalls: () => BridgeCalls): Promise<void> {
  for await (const request of readMessages(connection.requests)) {
    const [method, args] = decodeValue(request) as [string, never[]];
    const reply = await answer(currentCalls(), method, args);
    const message = Buffer.concat(encodeValue(reply, [Buffer.alloc(LENGTH_BYTES)]));
    message.writeUInt32BE(message.length - LENGTH_BYTES);
    await connection.sendReply(message);
  }
}

async function answer(calls: BridgeCalls, method: string, args: never[]): Promise<BridgeValue> {
  try {
    if (!Object.hasOwn(calls, method))
      throw unsupportedError(
        `the call ${method} in this JVM`,
        "Only a driver can submit or control jobs, and not a task.",
      );
    return { result: (await calls[method]!(...args)) as BridgeValue };
  } catch (error) {
    const { code, message, remedy } = toFailure(error);
    return { error: { code, message: `${message} ${remedy}`.trim() } };
  }
}

async function* readMessages(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pending: Buffer[] = [];
  let pendingBytes = 0;
  let neededBytes = LENGTH_BYTES;
  for await (const chunk of chunks) {
    pending.push(chunk);
    pendingBytes += chunk.length;
    while (pendingBytes >= neededBytes) {
      const bytes = pending.length === 1 ? pending[0]! : Buffer.concat(pending);
      pending = [bytes];
      neededBytes = LENGTH_BYTES + bytes.readUInt32BE();
      if (neededBytes > MAX_BRIDGE_MESSAGE_BYTES) throw new RangeError("A message on the bridge is too large.");
      if (pendingBytes < neededBytes) break;
      yield bytes.subarray(LENGTH_BYTES, neededBytes);
      pending = [bytes.subarray(neededBytes)];
      pendingBytes -= neededBytes;
      neededBytes = LENGTH_BYTES;
    }
  }
}
