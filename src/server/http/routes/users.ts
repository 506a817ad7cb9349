import { z } from "zod";
import type { UserInfo } from "../../../protocol/api.ts";
import { refusal } from "../../../model/errors.ts";
import { denied } from "../../auth/acls.ts";
import { releaseName } from "../../auth/name-reuse.ts";
import type { Parts } from "../../parts.ts";
import { newToken, tokenInfo, userInfo, userSettings } from "../../../protocol/schemas/api.ts";
import { name } from "../../../protocol/schemas/common.ts";
import { answers, callerOf, named, nothing, type Api } from "../api.ts";

const MAX_LIFE_MS = 100 * 365 * 86_400_000;
const NEW_USER = { isAdministrator: false, groups: [], osUser: null };

const lifeMs = z.int().min(1).max(MAX_LIFE_MS).nullable().default(null);
const forAdministrators = (action: string) => ({ access: "administrator", action }) as const;
const mayManage = (user: UserInfo, owner: string | null) => user.isAdministrator || user.name === owner;

export function userRoutes(api: Api, parts: Parts): void {
  const { directory, control } = parts;
  api.get(
    "/me",
    { config: { action: "user.show" }, schema: { summary: "The caller", response: answers(userInfo) } },
    (request) => callerOf(request).user,
  );

  api.get(
    "/users",
    {
      config: forAdministrators("user.list"),
      schema: { summary: "The users", response: answers(z.array(userInfo)) },
    },
    () => directory.users(),
  );

  api.post(
    "/users",
    {
      config: forAdministrators("user.add"),
      schema: {
        summary: "Add a user, with a first token",
        body: userSettings.partial().extend({ name, lifeMs }),
        response: answers(newToken),
      },
    },
    (request) => {
      const { lifeMs: life, ...user } = request.body;
      request.subject = { target: user.name };
      return directory.addUser(callerOf(request), { ...NEW_USER, ...user }, life, (formerName) =>
        releaseName(parts, user.name, formerName),
      );
    },
  );

  api.patch(
    "/users/:name",
    {
      config: forAdministrators("user.set"),
      schema: {
        summary: "Change a user",
        params: named,
        body: userSettings.partial(),
        response: answers(userInfo),
      },
    },
    (request) => directory.changeUser(callerOf(request), request.params.name, request.body),
  );

  api.delete(
    "/users/:name",
    {
      config: forAdministrators("user.remove"),
      schema: {
        summary: "Remove a user, revoke their tokens and kill their jobs",
        params: named,
        response: answers(nothing),
      },
    },
    async (request) => {
      await directory.removeUser(callerOf(request), request.params.name);
      await control.killAllOf(request.params.name, callerOf(request));
      return {};
    },
  );

  api.get(
    "/tokens",
    {
      config: { action: "token.list" },
      schema: {
        summary: "The caller's tokens, or for an administrator all",
        response: answers(z.array(tokenInfo)),
      },
    },
    (request) => directory.tokens().filter((token) => mayManage(callerOf(request).user, token.user)),
  );

  api.post(
    "/tokens",
    {
      // If users could issue their own, no token would ever really expire.
      config: forAdministrators("token.issue"),
      schema: {
        summary: "Issue a token for a user, or with null for workers",
        body: z.strictObject({ user: name.nullable(), lifeMs }),
        response: answers(newToken),
      },
    },
    (request) => directory.issueToken(callerOf(request), request.body.user, request.body.lifeMs),
  );

  api.delete(
    "/tokens/:id",
    {
      config: { action: "token.revoke" },
      schema: { summary: "Revoke a token", params: z.object({ id: z.string() }), response: answers(nothing) },
    },
    async (request) => {
      const caller = callerOf(request);
      const token = directory.tokens().find(({ id }) => id === request.params.id);
      // What was sent may be a whole token by mistake, so it is neither repeated nor audited.
      request.subject = { target: token?.id ?? "" };
      if (!token) throw refusal("NOT_FOUND", "No token has that id.", "`howdah token list` shows them.");
      if (!mayManage(caller.user, token.user)) throw denied(caller.user, "revoke another's token");
      await directory.revokeToken(caller, token);
      return {};
    },
  );
}
