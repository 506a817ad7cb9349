// Signing in and out. The browser stores a session token, and never the user's own token. The session is not a
// cookie, because a browser sends cookies to every port of a host.

import type { BrowserSession } from "../../src/protocol/schemas/monitoring.ts";
import { createObservable, browserStorage } from "./observable.ts";
import { ApiError, decodeJsonBody, sendToLeader, type ApiCallOptions } from "./http.ts";
import { queryClient } from "./query-client.ts";

const session = createObservable({
  token: browserStorage.read("session"),
  isSigningIn: false,
  problem: null as ApiError | null,
});

export const useSession = session.useValue;

function setSessionToken(token: string | null, problem: ApiError | null = null): void {
  // One user's cached data must not be shown to the next.
  if (token !== session.get().token) queryClient.clear();
  browserStorage.write("session", token);
  session.set({ token, isSigningIn: false, problem });
}

/** `credential` is a user's token, or the secret of a sign-in link. */
export async function signIn(credential: string): Promise<void> {
  // Only printable ASCII is sent, because `fetch` throws on some other characters in a header.
  if (!/^[\x21-\x7e]+$/.test(credential))
    throw new ApiError(400, {
      message: "That is not a token.",
      remedy: "A token starts with hwd_, and has no spaces.",
    });
  const { bytes } = await sendToLeader(credential, "/sessions", { method: "POST" });
  setSessionToken(decodeJsonBody<BrowserSession>(bytes).token);
}

export async function signOut(): Promise<void> {
  // The browser forgets its session even if the tracker cannot be told.
  await callApi("/sessions/current", { method: "DELETE" }).catch(() => {});
  setSessionToken(null);
}

/** Signs in with the link that opened the page, and follows sign-ins and sign-outs in other tabs. */
export function watchSignInLinks(): void {
  const redeem = () => {
    const [secret] = /hwl_[\w-]*/.exec(location.hash) ?? [];
    if (!secret) return;
    history.replaceState(null, "", location.pathname + location.search);
    session.set({ ...session.get(), isSigningIn: true });
    // A user who is already signed in stays signed in if the link has been used or has expired.
    signIn(secret).catch((error: unknown) => setSessionToken(session.get().token, error as ApiError));
  };
  redeem();
  addEventListener("hashchange", redeem);
  addEventListener("storage", () => {
    const stored = browserStorage.read("session");
    if (stored !== session.get().token) setSessionToken(stored);
  });
}

export async function callApi(path: string, options: ApiCallOptions = {}): ReturnType<typeof sendToLeader> {
  const { token } = session.get();
  try {
    return await sendToLeader(token ?? "", path, options);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401 && token === session.get().token)
      setSessionToken(null, error);
    throw error;
  }
}

export const callApiJson = async <T>(path: string, options?: ApiCallOptions): Promise<T> =>
  decodeJsonBody<T>((await callApi(path, options)).bytes);
