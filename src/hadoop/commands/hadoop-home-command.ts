import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { createHadoopHome, findHomeTracker } from "./hadoop-home.ts";
import { badOptionError, errorMessage, toFailure } from "../../model/errors.ts";
import { shellQuote } from "../../util/text.ts";
import { escapeControls, type Terminal } from "../../cli/output/terminal.ts";

const HELP = `Usage: howdah hadoop-home DIR [OPTIONS]

Makes a folder that scripts and tools can use as HADOOP_HOME, with the commands hadoop, hdfs, mapred and yarn.
Run it again to change an option, or after Howdah or Node has moved. Its data and configuration are kept.

  --default-fs PLACE        Where hdfs:///… and paths without a scheme are: a folder, s3a://BUCKET/PREFIX,
                            hdfs://NAMENODE, webhdfs://NAMENODE:PORT, or / for plain local paths (default: DIR/data)
  --tracker URL             Send every job to this cluster, and never run one here. It may be a file such as
                            admin.env, whose token is then used. "none" takes it back

Example:
  howdah hadoop-home ~/hadoop && export HADOOP_HOME=~/hadoop PATH=~/hadoop/bin:$PATH
`;

const OPTIONS = {
  tracker: { type: "string" },
  "default-fs": { type: "string" },
  help: { type: "boolean", short: "h" },
} as const;

export function hadoopHomeCommand(args: string[], terminal: Terminal): number {
  const { values, positionals } = parseOptions(args);
  if (values.help) {
    process.stdout.write(HELP);
    return 0;
  }
  if (positionals.length !== 1 || !positionals[0])
    throw badOptionError("`howdah hadoop-home` takes one folder.", "Write it as in `howdah hadoop-home ~/hadoop`.");
  const home = resolve(positionals[0]);
  const settings = createHadoopHome(home, { tracker: values.tracker, defaultFs: values["default-fs"] });
  const whereJobsRun = settings.tracker ? `on ${settings.tracker}` : "where `howdah streaming` would run them";
  terminal.print(
    `${escapeControls(`${home} is ready. Its files are in ${settings.defaultFs}, and its jobs run ${whereJobsRun}.`)}\n`,
  );
  try {
    if (settings.tracker) findHomeTracker({}, settings);
    if (settings.tracker && !settings.tokenFile && process.env.HOWDAH_TOKEN)
      terminal.print(`The home keeps no token. For cron, run \`howdah login ${settings.tracker}\` once.\n`);
  } catch (error) {
    const { message, remedy } = toFailure(error);
    terminal.warn(`${message} ${remedy}`);
  }
  if (process.stdout.isTTY) terminal.print("To use it:\n");
  process.stdout.write(`export HADOOP_HOME=${shellQuote(home)} PATH=${shellQuote(join(home, "bin"))}:"$PATH"\n`);
  return 0;
}

function parseOptions(args: string[]) {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    throw badOptionError(
      errorMessage(error).replace(/(\. |\n|$)[^]*/, "."),
      "Its options are --default-fs and --tracker.",
    );
  }
}
