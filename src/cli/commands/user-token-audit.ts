// Users, tokens and the audit log.

import { Option, type Command } from "commander";
import type { AuditFilter, UserSettings } from "../../protocol/api.ts";
import { badOptionError } from "../../model/errors.ts";
import { parseDuration } from "../../util/units.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { Terminal } from "../output/terminal.ts";
import { parseDurationOption } from "../options/value-parsers.ts";
import {
  connectFromCli,
  jsonOption,
  limitOption,
  formatIsoAsLocalTime,
  printTableOrJson,
  type JsonFlag,
} from "../command-helpers.ts";

interface UserFlags {
  admin?: boolean;
  group?: string[] | false;
  osUser?: string | false;
  expires?: number;
}

const expiresOption = () =>
  new Option("--expires <duration>", "how long the token lasts, such as 90d").argParser((text) =>
    parseDurationOption("--expires", text),
  );
const printToken = ({ token }: { token: string }) => void process.stdout.write(`${token}\n`);

export function addAccessCommands(program: Command, worker: Command, terminal: Terminal): void {
  const cluster = () => connectFromCli(terminal);
  const user = program.command("user").description("Manage who may use the cluster");
  const userSettingsCommand = (usage: string) =>
    user
      .command(usage)
      .option("--os-user <account>", "the account under which root workers run this user's tasks")
      .option(
        "--group <name>",
        "a group to be in; repeat it, or give a comma list",
        (list, earlier: string[] | false | undefined) => [...(earlier || []), ...list.split(",")],
      )
      .option("--admin", "make the user an administrator");

  userSettingsCommand("add <name>")
    .description("Add a user, and print their token")
    .addOption(expiresOption())
    .action(async (name: string, flags: UserFlags) =>
      printToken(await cluster().users.add(name, { ...toUserSettings(flags), lifeMs: flags.expires })),
    );

  userSettingsCommand("set <name>")
    .description("Change a user. Groups that are given replace those they had")
    .option("--no-os-user", "take the account away")
    .option("--no-group", "take all groups away")
    .option("--no-admin", "make the user an ordinary one")
    .action(async (name: string, flags: UserFlags) => {
      if (Object.keys(flags).length === 0)
        throw badOptionError("There is nothing to change.", "Run `howdah user set --help` for the options.");
      await cluster().users.set(name, toUserSettings(flags));
    });

  user
    .command("list")
    .description("The users")
    .addOption(jsonOption())
    .action(async (flags: JsonFlag) =>
      printTableOrJson(await cluster().users.list(), flags, {
        NAME: ({ name }) => name,
        ADMIN: ({ isAdministrator }) => (isAdministrator ? "yes" : null),
        "OS USER": ({ osUser }) => osUser,
        GROUPS: ({ groups }) => groups.join(","),
      }),
    );

  user
    .command("remove <name>")
    .description("Remove a user, revoke their tokens and kill their jobs")
    .action((name: string) => cluster().users.remove(name));

  user
    .command("token <name>")
    .description("Print a new token for a user")
    .addOption(expiresOption())
    .option("--revoke-others", "and revoke those that the user had")
    .action(async (name: string, { expires, revokeOthers }: UserFlags & { revokeOthers?: boolean }) => {
      const { url, tokens, users } = cluster();
      const others = revokeOthers ? (await tokens.list()).filter((token) => token.user === name) : [];
      const issued = await tokens.issue(name, { lifeMs: expires });
      printToken(issued);
      // An administrator who replaces their own tokens loses the one in use on the way.
      const revokingTokens =
        others.length > 0 && (await users.me()).name === name
          ? connectFromCli(terminal, { url, token: issued.token }).tokens
          : tokens;
      for (const { id } of others) await revokingTokens.revoke(id);
    });

  worker
    .command("token")
    .description("Print a new token for workers")
    .addOption(expiresOption())
    .action(async ({ expires }: UserFlags) => printToken(await cluster().tokens.issue(null, { lifeMs: expires })));

  const token = program.command("token").description("List and revoke tokens");
  token
    .command("list")
    .description("Your tokens, or for an administrator all")
    .addOption(jsonOption())
    .action(async (flags: JsonFlag) =>
      printTableOrJson(await cluster().tokens.list(), flags, {
        ID: ({ id }) => id,
        FOR: (each) => each.user ?? "(workers)",
        CREATED: ({ createdAt }) => formatIsoAsLocalTime(createdAt),
        EXPIRES: ({ expiresAt }) => formatIsoAsLocalTime(expiresAt),
      }),
    );
  token
    .command("revoke <id>")
    .description("End a token at once. Its id is the part after hwd_")
    .action((id: string) => cluster().tokens.revoke(id));

  program
    .command("audit")
    .description("Who did what, and what was refused, newest first")
    .option("--user <name>", "only this user's")
    .option("--action <action>", "only this, such as job.submit")
    .option("--target <name>", "only about this job, queue, worker or user")
    .option("--result <result>", "only OK, DUPLICATE, or a refusal's code")
    .option("--since <time>", "a duration such as 2h, or a time such as 2027-01-31T09:00", parseSinceOption)
    .addOption(limitOption())
    .addOption(jsonOption())
    .action(async ({ json, ...filter }: AuditFilter & JsonFlag) =>
      printTableOrJson(
        await cluster().audit(filter),
        { json },
        {
          TIME: ({ at }) => formatIsoAsLocalTime(at),
          USER: (record) => record.user,
          ADDRESS: ({ address }) => address,
          ACTION: ({ action }) => action,
          RESULT: ({ result }) => result,
          // In quotes unless it is one plain word, so that it cannot pose as the next column.
          TARGET: ({ target }) => (/^[\w./@-]*$/.test(target) ? target : quoteExcerpt(target)),
          DETAIL: ({ detail }) => detail,
        },
      ),
    );
}

function toUserSettings({ admin, group, osUser }: UserFlags): Partial<UserSettings> {
  return { isAdministrator: admin, groups: group === false ? [] : group, osUser: osUser === false ? null : osUser };
}

function parseSinceOption(text: string): string {
  const agoMs = parseDuration(text);
  const atMs =
    agoMs === null ? (/^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN) : Math.max(Date.now() - agoMs, 0);
  if (!Number.isNaN(atMs)) return new Date(atMs).toISOString();
  throw badOptionError(
    `--since is ${quoteExcerpt(text)}.`,
    "It must be a duration such as 2h, or a time such as 2027-01-31T09:00.",
  );
}
