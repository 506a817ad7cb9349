import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { validateTrackerAccess, loginPath, saveLogin } from "../../client/login.ts";
import { badOptionError } from "../../model/errors.ts";
import { readEnvFile } from "../../system/env-file.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { connectFromCli } from "../connect.ts";
import { defineCommand } from "../parser/command.ts";

export const login = defineCommand({
  summary: "Chooses the cluster that later commands go to.",
  description: "The token is taken from the env file, or from `HOWDAH_TOKEN`, or else from stdin.",
  operands: {
    urlOrFile: {
      value: "URL",
      description: "The tracker's address, or an env file such as `admin.env`.",
      required: true,
    },
  },

  async run({ urlOrFile }, { terminal }) {
    const isFile = !urlOrFile.includes("://") && (urlOrFile.endsWith(".env") || existsSync(urlOrFile));
    const access = validateTrackerAccess(
      isFile
        ? readEnvFile(urlOrFile)
        : { url: urlOrFile, token: process.env.HOWDAH_TOKEN || (await readTokenFromStdin()) },
    );
    const { name } = await connectFromCli(terminal, access).users.me();
    saveLogin(access);
    terminal.print(`Logged in to ${access.url} as ${name}. The token is kept in ${loginPath()}.\n`);
    warnIfEnvironmentOverridesLogin(terminal);
  },
});

export function warnIfEnvironmentOverridesLogin(terminal: Terminal): void {
  if (process.env.HOWDAH_TRACKER) terminal.warn("HOWDAH_TRACKER is set, and wins over a login.");
}

/** On a terminal, the token is not echoed. */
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
