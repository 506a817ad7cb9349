import { parseBearerToken } from "../../../net/secrets.ts";
import { browserSession, signInLink, type SignInLink } from "../../../protocol/schemas/monitoring.ts";
import type { BrowserSessionStore } from "../../auth/browser-sessions.ts";
import type { TrackerEndpoint } from "../../endpoint.ts";
import { responseSchemas, callerOf, emptyResponse, type ApiApp } from "../route-helpers.ts";

interface SessionRouteDependencies {
  endpoint: TrackerEndpoint;
  sessions: BrowserSessionStore;
}

export function sessionRoutes(api: ApiApp, { endpoint, sessions }: SessionRouteDependencies): void {
  api.post(
    "/sessions/links",
    {
      config: { action: "session.link" },
      schema: {
        summary: "Make a link that signs one browser in to the web page, as the caller",
        response: responseSchemas(signInLink),
      },
    },
    async (request): Promise<SignInLink> => {
      const { token, expiresAt } = await sessions.begin(
        callerOf(request),
        parseBearerToken(request.headers),
        "link",
      );
      // A browser never sends a URL's fragment, so no proxy can log the secret.
      return { url: `${endpoint.url}/#${token}`, expiresAt };
    },
  );

  api.post(
    "/sessions",
    {
      config: { action: "session.begin" },
      schema: {
        summary: "Get a browser's session, for a token or for what follows the # of a link",
        response: responseSchemas(browserSession),
      },
    },
    (request) => sessions.begin(callerOf(request), parseBearerToken(request.headers), "session"),
  );

  api.delete(
    "/sessions/current",
    {
      config: { action: "session.end" },
      schema: { summary: "End the caller's session", response: responseSchemas(emptyResponse) },
    },
    (request) => sessions.end(callerOf(request), parseBearerToken(request.headers)).then(() => ({})),
  );
}
