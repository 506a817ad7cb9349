import { QueryClient } from "@tanstack/react-query";
import type { ApiError } from "./http.ts";

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: ApiError;
  }
}

// A tracker on this machine answers even when the browser thinks that it is offline.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      retry: false,
      networkMode: "always",
      refetchOnWindowFocus: (query) => !query.state.error,
      gcTime: 60_000,
    },
    mutations: { networkMode: "always" },
  },
});
