import { parseBearerToken } from "../../../net/secrets.ts";
import type { BrowserSessionStore } from "../../auth/browser-sessions.ts";
import type { Parts } from "../../parts.ts";
import { browserSession, signInLink, type SignInLink } from "../../../protocol/schemas/monitoring.ts";
import { responseSchemas, callerOf, emptyResponse, type ApiApp } from "../route-helpers.ts";

export function sessionRoutes(api: ApiApp, { endpoint }: Parts, sessions: BrowserSessionStore): void {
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
      // A browser sends what follows the # to nobody, so no proxy logs it.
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
