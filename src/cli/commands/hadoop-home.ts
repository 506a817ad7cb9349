import { join, resolve } from "node:path";
import { createHadoopHome } from "../../hadoop/home/create-home.ts";
import { findHomeTracker } from "../../hadoop/home/home-settings.ts";
import { updateAdapter } from "../../hadoop/java/install/adapter.ts";
import { installJava } from "../../hadoop/java/install/hadoop-jars.ts";
import { hasJava } from "../../hadoop/java/layout.ts";
import { badOptionError, toFailure } from "../../model/errors.ts";
import type { HadoopHomeSettings } from "../../model/hadoop-home.ts";
import { escapeControls, type Terminal } from "../../terminal/terminal.ts";
import { shellQuote } from "../../util/text.ts";
import { defineCommand } from "../parser/command.ts";

export const hadoopHome = defineCommand({
  summary: "Makes a folder that scripts and tools can use as `HADOOP_HOME`.",
  description:
    "The folder has the commands `hadoop`, `hdfs`, `mapred` and `yarn`. Run this command again to change an option, or after Howdah or Node has moved. The data and the configuration in the folder are kept.",
  details: "See [Hadoop commands](../guides/hadoop-commands.md).",
  example: "howdah hadoop-home ~/hadoop && export HADOOP_HOME=~/hadoop PATH=~/hadoop/bin:$PATH",
  operands: {
    folder: {
      value: "DIR",
      description: "A new or empty folder, or a folder that this command made earlier.",
      required: true,
    },
  },
  operandCountError: oneFolderError,
  options: {
    defaultFs: {
      value: "PLACE",
      description:
        "Sets `fs.defaultFS`, where `hdfs:///…` and paths without a scheme are: a folder, `s3a://BUCKET/PREFIX`, `hdfs://NAMENODE`, `webhdfs://NAMENODE:PORT`, or `/` for plain local paths.",
      default: "`DIR/data`",
    },
    java: {
      description:
        "Sets the home up for Java jobs, with a Hadoop that it fetches through Maven. It needs a JDK and `mvn`.",
    },
    hadoopLibs: {
      value: "DIR",
      description:
        "Sets the home up for Java jobs, with the jars of this Hadoop installation or folder of jars. It needs a JDK.",
    },
    tracker: {
      value: "URL",
      description:
        "Sends every job to this cluster, and never runs one locally. The value may be an env file such as `admin.env`, whose token is then used. `none` undoes the choice.",
    },
  },

  run({ folder, tracker, defaultFs, java, hadoopLibs }, { terminal }) {
    if (folder === "") throw oneFolderError();
    const home = resolve(folder);
    const settings = createHadoopHome(home, { tracker, defaultFs });
    if (java || hadoopLibs !== undefined)
      installJava(home, hadoopLibs === undefined ? undefined : resolve(hadoopLibs));
    else if (hasJava(home)) updateAdapter(home);
    const whereJobsRun = settings.tracker ? `on ${settings.tracker}` : "where `howdah streaming` would run them";
    const summary = `${home} is ready. Its files are in ${settings.defaultFs}, and its jobs run ${whereJobsRun}.`;
    terminal.print(`${escapeControls(summary)}\n`);
    if (settings.tracker) warnIfTokenIsMissing(settings, terminal);
    if (process.stdout.isTTY) terminal.print("To use it:\n");
    process.stdout.write(`export HADOOP_HOME=${shellQuote(home)} PATH=${shellQuote(join(home, "bin"))}:"$PATH"\n`);
  },
});

function oneFolderError() {
  return badOptionError("`howdah hadoop-home` takes one folder.", "Write it as in `howdah hadoop-home ~/hadoop`.");
}

function warnIfTokenIsMissing(settings: HadoopHomeSettings, terminal: Terminal): void {
  try {
    findHomeTracker({}, settings);
    if (!settings.tokenFile && process.env.HOWDAH_TOKEN)
      terminal.print(`The home keeps no token. For cron, run \`howdah login ${settings.tracker}\` once.\n`);
  } catch (error) {
    const { message, remedy } = toFailure(error);
    terminal.warn(`${message} ${remedy}`);
  }
}
