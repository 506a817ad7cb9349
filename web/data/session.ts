// The browser keeps only a session, and never the token. It is no cookie, since those go to every port of a host.

import type { Session } from "../../src/protocol/insight.ts";
import { cell, kept } from "./cell.ts";
import { ApiError, jsonIn, send, type Call } from "./http.ts";
import { queryClient } from "./query-client.ts";

const session = cell({ token: kept.read("session"), isSigningIn: false, problem: null as ApiError | null });

export const useSession = session.useValue;

function settle(token: string | null, problem: ApiError | null = null): void {
  // What one user was shown must not be there for the next.
  if (token !== session.get().token) queryClient.clear();
  kept.write("session", token);
  session.set({ token, isSigningIn: false, problem });
}

/** `proof` is a token, or a link's secret. */
export async function signIn(proof: string): Promise<void> {
  if (!/^[\x21-\x7e]+$/.test(proof))
    throw new ApiError(400, {
      message: "That is not a token.",
      remedy: "A token starts with hwd_, and has no spaces.",
    });
  settle(jsonIn<Session>((await send(proof, "/sessions", { method: "POST" })).bytes).token);
}

export async function signOut(): Promise<void> {
  await call("/sessions/current", { method: "DELETE" }).catch(() => {});
  settle(null);
}

/** Signs in by the link that opened the page, and follows what other tabs do. */
export function watchForLinks(): void {
  const redeem = () => {
    const [secret] = /hwl_[\w-]*/.exec(location.hash) ?? [];
    if (!secret) return;
    history.replaceState(null, "", location.pathname + location.search);
    session.set({ ...session.get(), isSigningIn: true });
    // Whoever is signed in already stays so if the link is spent.
    signIn(secret).catch((error: unknown) => settle(session.get().token, error as ApiError));
  };
  redeem();
  addEventListener("hashchange", redeem);
  addEventListener("storage", () => kept.read("session") === session.get().token || settle(kept.read("session")));
}

export async function call(path: string, options: Call = {}): ReturnType<typeof send> {
  const { token } = session.get();
  try {
    return await send(token ?? "", path, options);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401 && token === session.get().token) settle(null, error);
    throw error;
  }
}

export const callJson = async <T>(path: string, options?: Call): Promise<T> =>
  jsonIn<T>((await call(path, options)).bytes);
