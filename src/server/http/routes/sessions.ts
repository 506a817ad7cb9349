import type { SignInLink } from "../../../protocol/insight.ts";
import { bearerIn } from "../../../net/secrets.ts";
import type { Sessions } from "../../auth/sessions.ts";
import type { Parts } from "../../parts.ts";
import { session, signInLink } from "../../../protocol/schemas/insight.ts";
import { answers, callerOf, nothing, type Api } from "../api.ts";

export function sessionRoutes(api: Api, { endpoint }: Parts, sessions: Sessions): void {
  api.post(
    "/sessions/links",
    {
      config: { action: "session.link" },
      schema: {
        summary: "Make a link that signs one browser in to the web page, as the caller",
        response: answers(signInLink),
      },
    },
    async (request): Promise<SignInLink> => {
      const { token, expiresAt } = await sessions.begin(callerOf(request), bearerIn(request.headers), "link");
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
        response: answers(session),
      },
    },
    (request) => sessions.begin(callerOf(request), bearerIn(request.headers), "session"),
  );

  api.delete(
    "/sessions/current",
    {
      config: { action: "session.end" },
      schema: { summary: "End the caller's session", response: answers(nothing) },
    },
    (request) => sessions.end(callerOf(request), bearerIn(request.headers)).then(() => ({})),
  );
}
