// Turns the errors of WebHDFS into Howdah's. Nearly all have the status 403, so the Java exception's name decides.

import type { HdfsAccess } from "../../model/store-access.ts";
import { HowdahError } from "../../model/errors.ts";
import { storeRootOf } from "../../model/files/locations.ts";
import { TransientStoreError } from "../remote/retries.ts";

export interface RemoteException {
  status: number;
  /** The exception's name, which is empty if the response did not come from Hadoop. */
  exception: string;
  message: string;
}

/** The Java exceptions after which the same request may succeed later. */
const TRANSIENT_EXCEPTIONS =
  /^(ObserverRetryOnActive|SafeMode|AlreadyBeingCreated|RecoveryInProgress|NotReplicatedYet|BlockMissing|Connect|Socket\w*|EOF|IO)Exception$/;

export function parseRemoteException(status: number, body: string): RemoteException {
  try {
    const { exception, message } = (JSON.parse(body) as { RemoteException: RemoteException }).RemoteException;
    return {
      status,
      exception: exception.slice(0, 100),
      message: (message ?? "").split("\n", 1)[0]!.slice(0, 500),
    };
  } catch {
    return { status, exception: "", message: "" };
  }
}

export function translateRemoteException(
  { status, exception, message: rawMessage }: RemoteException,
  path: string,
  { token, user }: HdfsAccess,
): Error {
  const message = (token ? rawMessage.replaceAll(token, "…") : rawMessage).replace(/\.$/, "");
  const makeError = (
    code: "PERMISSION_DENIED" | "CREDENTIALS_EXPIRED" | "STORE_REFUSED",
    problem: string,
    remedy: string,
  ) => new HowdahError(code, problem, { remedy });
  const refusedError = makeError(
    "STORE_REFUSED",
    `HDFS refused a request for ${path} (${exception}): ${message}.`,
    "Check the path, its quota, and the NameNode's log.",
  );
  // A standby or starting NameNode that gets a token wraps these in a SecurityException, so the message is tested too.
  if (/StandbyException|RetriableException/.test(exception + message))
    return new TransientStoreError("no NameNode is active");
  if (/InvalidToken/.test(exception + message))
    return makeError(
      "CREDENTIALS_EXPIRED",
      `The delegation token for ${storeRootOf(path)} has expired or was cancelled.`,
      "Fetch a new one with `hdfs fetchdt`, and submit again.",
    );
  if (TRANSIENT_EXCEPTIONS.test(exception))
    return new TransientStoreError(
      `${exception}: ${message}`,
      exception === "IOException" ? refusedError : undefined,
    );
  if (/^(AccessControl|Security|Authorization)Exception$/.test(exception))
    return makeError(
      "PERMISSION_DENIED",
      `Access to ${path} was refused: ${message}.`,
      `Check its owner and mode${token ? "" : `. The job acts as ${user}, which HADOOP_USER_NAME sets`}.`,
    );
  if (status === 401)
    return makeError(
      "PERMISSION_DENIED",
      `${storeRootOf(path)} asks for Kerberos.`,
      "Fetch a delegation token with `hdfs fetchdt`, and name its file in HADOOP_TOKEN_FILE_LOCATION.",
    );
  if (exception !== "") return refusedError;
  if (status >= 500 || status === 429) return new TransientStoreError(`HTTP status ${status}`);
  return makeError(
    "STORE_REFUSED",
    `${storeRootOf(path)} answered with HTTP status ${status}, and not as WebHDFS does.`,
    "Check the NameNode's HTTP address.",
  );
}
