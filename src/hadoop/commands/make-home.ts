import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { makeHome, trackerOfHome } from "./home.ts";
import { badOption, messageOf, toFailure } from "../../model/errors.ts";
import { shellQuoted } from "../../util/text.ts";
import { oneLine, type Terminal } from "../../cli/terminal.ts";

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

export function hadoopHome(args: string[], terminal: Terminal): number {
  const { values, positionals } = parse(args);
  if (values.help) {
    process.stdout.write(HELP);
    return 0;
  }
  if (positionals.length !== 1 || !positionals[0])
    throw badOption("`howdah hadoop-home` takes one folder.", "Write it as in `howdah hadoop-home ~/hadoop`.");
  const home = resolve(positionals[0]);
  const made = makeHome(home, { tracker: values.tracker, defaultFs: values["default-fs"] });
  const place = made.tracker ? `on ${made.tracker}` : "where `howdah streaming` would run them";
  terminal.print(
    `${oneLine(`${home} is ready. Its files are in ${made.defaultFs}, and its jobs run ${place}.`)}\n`,
  );
  try {
    if (made.tracker) trackerOfHome({}, made);
    if (made.tracker && !made.tokenFile && process.env.HOWDAH_TOKEN)
      terminal.print(`The home keeps no token. For cron, run \`howdah login ${made.tracker}\` once.\n`);
  } catch (error) {
    const { message, remedy } = toFailure(error);
    terminal.warn(`${message} ${remedy}`);
  }
  if (process.stdout.isTTY) terminal.print("To use it:\n");
  process.stdout.write(`export HADOOP_HOME=${shellQuoted(home)} PATH=${shellQuoted(join(home, "bin"))}:"$PATH"\n`);
  return 0;
}

function parse(args: string[]) {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    throw badOption(messageOf(error).replace(/(\. |\n|$)[^]*/, "."), "Its options are --default-fs and --tracker.");
  }
}
