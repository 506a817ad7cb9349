// The web page, from the command line.

import type { Command } from "commander";
import { requestSignInLink } from "../../client/cluster/web-ui.ts";
import { findConfiguredTracker } from "../../client/login.ts";
import { checkReportPath, writeClusterJobReport } from "../../client/html-report.ts";
import { badOptionError } from "../../model/errors.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import type { Terminal } from "../output/terminal.ts";
import {
  parseJobIdArgument,
  jsonOption,
  COMMAND_RETRY_TIMEOUT_MS,
  printJson,
  type JsonFlag,
} from "../command-helpers.ts";

export function addUiAndReportCommands(program: Command, jobs: Command, terminal: Terminal): void {
  program
    .command("ui [job]")
    .description("Print a link that signs one browser in to the cluster's web page, as you")
    .addOption(jsonOption())
    .action(async (job: string | undefined, { json }: JsonFlag) => {
      const path = job === undefined ? "/" : `/jobs/${parseJobIdArgument(job)}`;
      const link = await requestSignInLink(requireTracker(), path, { patienceMs: COMMAND_RETRY_TIMEOUT_MS });
      if (json) return printJson(link);
      terminal.print("This link signs one browser in as you. It works once, within 15 minutes.\n");
      process.stdout.write(`${link.url}\n`);
    });

  jobs
    .command("report <job> <file>")
    .description("Write the page of a cluster's job as one HTML file")
    .action(async (job: string, path: string) => {
      await checkReportPath(path);
      await writeClusterJobReport(path, requireTracker(), parseJobIdArgument(job));
    });
}

function requireTracker(): TrackerAccess {
  const access = findConfiguredTracker();
  if (access) return access;
  throw badOptionError(
    "This needs a cluster, and none is set.",
    "Run `howdah login URL`, or start one with `howdah up --dir DIR`. For a local job's page, run it with --report FILE.",
  );
}
