import { z } from "zod";
import { howdahError } from "../../../model/errors.ts";
import type { UserInfo } from "../../../protocol/api.ts";
import { newToken, tokenInfo, userInfo, userSettings } from "../../../protocol/schemas/api.ts";
import { name } from "../../../protocol/schemas/common.ts";
import { accessDeniedError } from "../../auth/acls.ts";
import type { UserStore } from "../../auth/user-store.ts";
import type { JobControl } from "../../jobs/control.ts";
import { responseSchemas, callerOf, nameParams, emptyResponse, type ApiApp } from "../route-helpers.ts";

interface UserRouteDependencies {
  users: UserStore;
  jobControl: JobControl;
  /** Moves what a removed user left under `name` to `formerName`. */
  releaseName: (name: string, formerName: string) => Promise<void>;
}

const MAX_TOKEN_LIFETIME_MS = 100 * 365 * 86_400_000;
const NEW_USER_DEFAULTS = { isAdministrator: false, groups: [], osUser: null };

const lifeMs = z.int().min(1).max(MAX_TOKEN_LIFETIME_MS).nullable().default(null);
const forAdministrators = (action: string) => ({ access: "administrator", action }) as const;
const canManageToken = (user: UserInfo, owner: string | null) => user.isAdministrator || user.name === owner;

export function userRoutes(api: ApiApp, { users, jobControl, releaseName }: UserRouteDependencies): void {
  api.get(
    "/me",
    { config: { action: "user.show" }, schema: { summary: "The caller", response: responseSchemas(userInfo) } },
    (request) => callerOf(request).user,
  );

  api.get(
    "/users",
    {
      config: forAdministrators("user.list"),
      schema: { summary: "The users", response: responseSchemas(z.array(userInfo)) },
    },
    () => users.listUsers(),
  );

  api.post(
    "/users",
    {
      config: forAdministrators("user.add"),
      schema: {
        summary: "Add a user, with a first token",
        body: userSettings.partial().extend({ name, lifeMs }),
        response: responseSchemas(newToken),
      },
    },
    (request) => {
      const { lifeMs: lifetimeMs, ...user } = request.body;
      request.subject = { target: user.name };
      return users.addUser(callerOf(request), { ...NEW_USER_DEFAULTS, ...user }, lifetimeMs, (formerName) =>
        releaseName(user.name, formerName),
      );
    },
  );

  api.patch(
    "/users/:name",
    {
      config: forAdministrators("user.set"),
      schema: {
        summary: "Change a user",
        params: nameParams,
        body: userSettings.partial(),
        response: responseSchemas(userInfo),
      },
    },
    (request) => users.changeUser(callerOf(request), request.params.name, request.body),
  );

  api.delete(
    "/users/:name",
    {
      config: forAdministrators("user.remove"),
      schema: {
        summary: "Remove a user, revoke their tokens and kill their jobs",
        params: nameParams,
        response: responseSchemas(emptyResponse),
      },
    },
    async (request) => {
      await users.removeUser(callerOf(request), request.params.name);
      await jobControl.killAllJobsOfUser(request.params.name, callerOf(request));
      return {};
    },
  );

  api.get(
    "/tokens",
    {
      config: { action: "token.list" },
      schema: {
        summary: "The caller's tokens, or for an administrator all",
        response: responseSchemas(z.array(tokenInfo)),
      },
    },
    (request) => users.listTokens().filter((token) => canManageToken(callerOf(request).user, token.user)),
  );

  api.post(
    "/tokens",
    {
      // If users could issue their own tokens, they could replace each one before it expired.
      config: forAdministrators("token.issue"),
      schema: {
        summary: "Issue a token for a user, or with null for workers",
        body: z.strictObject({ user: name.nullable(), lifeMs }),
        response: responseSchemas(newToken),
      },
    },
    (request) => users.issueToken(callerOf(request), request.body.user, request.body.lifeMs),
  );

  api.delete(
    "/tokens/:id",
    {
      config: { action: "token.revoke" },
      schema: {
        summary: "Revoke a token",
        params: z.object({ id: z.string() }),
        response: responseSchemas(emptyResponse),
      },
    },
    async (request) => {
      const caller = callerOf(request);
      const token = users.listTokens().find(({ id }) => id === request.params.id);
      // What was sent may be a whole token by mistake, so it is neither repeated nor audited.
      request.subject = { target: token?.id ?? "" };
      if (!token) throw howdahError("NOT_FOUND", "No token has that id.", "`howdah token list` shows them.");
      if (!canManageToken(caller.user, token.user)) throw accessDeniedError(caller.user, "revoke another's token");
      await users.revokeToken(caller, token);
      return {};
    },
  );
}
