// Writes a folder that tools can use as HADOOP_HOME.

import { existsSync, mkdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import {
  HADOOP_COMMANDS,
  HADOOP_HOME_SETTINGS_FILE,
  STREAMING_JAR,
  type HadoopHomeSettings,
} from "../model/hadoop-home.ts";
import { packageFilePath } from "./package-files.ts";
import type { JobSpec } from "../model/spec.ts";
import { shellQuote } from "../util/text.ts";
import { replaceFile } from "../storage/local-fs/file-operations.ts";

/** A zip file with nothing in it. */
const EMPTY_JAR = Buffer.concat([Buffer.from("PK\x05\x06", "latin1"), Buffer.alloc(18)]);

export const CORE_SITE_PATH = "etc/hadoop/core-site.xml";

const escapeXml = (text: string): string =>
  text.replace(/[<>&\p{Cc}]/gu, (character) => `&#${character.charCodeAt(0)};`);

/** Writes a home's settings, an empty streaming jar and the commands in `bin`. `files` are further texts, by path. */
export function writeHadoopHome(home: string, settings: HadoopHomeSettings, files: Record<string, string>): void {
  const write = (name: string, content: string | Buffer, mode = 0o666) => {
    const path = join(home, name);
    mkdirSync(dirname(path), { recursive: true });
    // A script may be using the home, and must never see half a file.
    replaceFile(path, content, { mode });
  };
  write(HADOOP_HOME_SETTINGS_FILE, `${JSON.stringify(settings, null, 2)}\n`);
  write(STREAMING_JAR, EMPTY_JAR);
  for (const [name, text] of Object.entries(files)) write(name, text);
  for (const name of HADOOP_COMMANDS) write(`bin/${name}`, renderWrapperScript(name, home), 0o777);
}

/** Gives the tasks of a job that `hadoop` submitted a home in `folder`, so that no worker needs the submitter's. */
export function withHadoopCommands(
  spec: JobSpec,
  folder: string,
  environment: Record<string, string>,
): Record<string, string> {
  if (spec.kind !== "mapreduce" || !spec.hadoopHome) return environment;
  const home = join(folder, "hadoop");
  const { tracker, properties } = spec.hadoopHome;
  if (!existsSync(home))
    writeHadoopHome(
      home,
      { version: 1, tracker, tokenFile: null },
      { [CORE_SITE_PATH]: formatConfigurationXml(properties) },
    );
  return {
    HADOOP_HOME: home,
    HADOOP_CONF_DIR: join(home, "etc/hadoop"),
    ...environment,
    PATH: [join(home, "bin"), environment.PATH ?? "/usr/bin:/bin"].join(delimiter),
  };
}

export function formatPropertyXml(name: string, value: string): string {
  return `  <property>\n    <name>${escapeXml(name)}</name>\n    <value>${escapeXml(value)}</value>\n  </property>\n`;
}

export function formatConfigurationXml(properties: Record<string, string>): string {
  const body = Object.entries(properties).map(([name, value]) => formatPropertyXml(name, value));
  return `<?xml version="1.0" encoding="UTF-8"?>\n<configuration>\n${body.join("")}</configuration>\n`;
}

/**
 * Renders one command of `bin`. The script names Node and Howdah by their paths, so it works under cron. If those are
 * gone, as on another machine or after an upgrade, it looks for Howdah on PATH.
 */
function renderWrapperScript(name: string, home: string): string {
  return `#!/bin/sh
# Written by \`howdah hadoop-home\`, which writes it again if it is run again.
HADOOP_HOME=${shellQuote(home)}
export HADOOP_HOME
if [ ! -f "$HADOOP_HOME/${HADOOP_HOME_SETTINGS_FILE}" ]; then
  # Without its settings, paths would be this machine's own, and jobs would run here.
  echo "${name}: This home is no longer in $HADOOP_HOME. Run \\\`howdah hadoop-home\\\` on its new folder." >&2
  exit 127
fi
howdah_node=${shellQuote(process.execPath)}
howdah_program=${shellQuote(packageFilePath("bin/howdah.js"))}
if [ -x "$howdah_node" ] && [ -f "$howdah_program" ]; then exec "$howdah_node" "$howdah_program" ${name} "$@"; fi
if command -v howdah >/dev/null; then exec howdah ${name} "$@"; fi
echo "${name}: Howdah has moved, and is not on PATH. Run \\\`howdah hadoop-home $HADOOP_HOME\\\` again." >&2
exit 127
`;
}
