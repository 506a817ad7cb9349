import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import type { Command } from "commander";
import { validateTrackerAccess, deleteLogin, loginPath, saveLogin } from "../../client/login.ts";
import { badOptionError } from "../../model/errors.ts";
import { readEnvFile } from "../../system/env-file.ts";
import type { Terminal } from "../output/terminal.ts";
import { connectFromCli } from "../command-helpers.ts";

export function addLoginCommands(program: Command, terminal: Terminal): void {
  const warnIfEnvironmentOverrides = () => {
    if (process.env.HOWDAH_TRACKER) terminal.warn("HOWDAH_TRACKER is set, and wins over a login.");
  };

  program
    .command("login")
    .argument("<url>", "the tracker's address, or a file such as admin.env")
    .description("Send later commands to a cluster. The token is taken from HOWDAH_TOKEN, or else from stdin")
    .action(async (urlOrFile: string) => {
      const isFile = !urlOrFile.includes("://") && (urlOrFile.endsWith(".env") || existsSync(urlOrFile));
      const access = validateTrackerAccess(
        isFile
          ? readEnvFile(urlOrFile)
          : { url: urlOrFile, token: process.env.HOWDAH_TOKEN || (await readTokenFromStdin()) },
      );
      const { name } = await connectFromCli(terminal, access).users.me();
      saveLogin(access);
      terminal.print(`Logged in to ${access.url} as ${name}. The token is kept in ${loginPath()}.\n`);
      warnIfEnvironmentOverrides();
    });

  program
    .command("logout")
    .description("Forget the login, so that jobs run on this machine again. The token stays valid")
    .action(() => {
      deleteLogin();
      warnIfEnvironmentOverrides();
    });
}

/** On a terminal, what is typed is not shown. */
async function readTokenFromStdin(): Promise<string> {
  const { isTTY } = process.stdin;
  const lines = createInterface({
    input: process.stdin,
    output: new Writable({ write: (_chunk, _encoding, done) => done() }),
    terminal: isTTY,
  });
  if (isTTY) process.stderr.write("Token: ");
  try {
    for await (const line of lines) if (line.trim()) return line;
  } finally {
    lines.close();
    if (isTTY) process.stderr.write("\n");
  }
  throw badOptionError("No token was given.", "Type it, pipe it in, or set HOWDAH_TOKEN.");
}
