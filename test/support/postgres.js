import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, readdirSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { freePort, serverFolder, startProgram } from "./servers.js";

const DEBIAN = "/usr/lib/postgresql";

export async function startPostgres(atEnd) {
  const folder = serverFolder(atEnd);
  const port = await freePort();
  const bin = process.env.POSTGRES_BIN ?? join(DEBIAN, String(Math.max(...readdirSync(DEBIAN))), "bin");
  const idOf = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  // PostgreSQL refuses to run as root.
  const options = { cwd: folder, ...(process.getuid() === 0 && { uid: idOf("-u"), gid: idOf("-g") }) };
  if (options.uid) chownSync(folder, options.uid, options.gid);
  execFileSync(
    join(bin, "initdb"),
    ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
    options,
  );

  const urlOf = (name, user = "howdah", at = port) => `postgres://${user}@127.0.0.1:${at}/${name}`;
  async function query(url, text) {
    const client = new pg.Client(url).on("error", () => {});
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }
  const asOwner = (text) => query(urlOf("postgres", "postgres"), text);
  const server = {
    port,
    bin,
    async start() {
      const command = [join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", folder];
      // This signal ends the server as a crash would.
      server.stop = await startProgram(command, options, () => asOwner("select 1"), "SIGQUIT");
    },
    /** Creates a database whose owner is not a superuser. */
    async database() {
      const name = `d${randomUUID().slice(0, 8)}`;
      await asOwner(`create database ${name} owner howdah`);
      return {
        url: urlOf(name),
        through: (other) => urlOf(name, "howdah", other),
        query: (text) => query(urlOf(name), text),
      };
    },
  };
  await server.start();
  atEnd(() => server.stop());
  await asOwner("create role howdah login");
  return server;
}
