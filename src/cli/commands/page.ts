// The web page, from the command line.

import type { Command } from "commander";
import { signInLink } from "../../client/cluster/page.ts";
import { configuredTracker } from "../../client/login.ts";
import { checkReportPath, reportOnCluster } from "../../client/report-file.ts";
import { badOption } from "../../model/errors.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import type { Terminal } from "../terminal.ts";
import { jobIdIn, jsonOption, PATIENCE_MS, printJson, type JsonFlag } from "./shared.ts";

export function addPageCommands(program: Command, jobs: Command, terminal: Terminal): void {
  program
    .command("ui [job]")
    .description("Print a link that signs one browser in to the cluster's web page, as you")
    .addOption(jsonOption())
    .action(async (job: string | undefined, { json }: JsonFlag) => {
      const path = job === undefined ? "/" : `/jobs/${jobIdIn(job)}`;
      const link = await signInLink(tracker(), path, { patienceMs: PATIENCE_MS });
      if (json) return printJson(link);
      terminal.print("This link signs one browser in as you. It works once, within 15 minutes.\n");
      process.stdout.write(`${link.url}\n`);
    });

  jobs
    .command("report <job> <file>")
    .description("Write the page of a cluster's job as one HTML file")
    .action(async (job: string, path: string) => {
      await checkReportPath(path);
      await reportOnCluster(path, tracker(), jobIdIn(job));
    });
}

function tracker(): TrackerAccess {
  const access = configuredTracker();
  if (access) return access;
  throw badOption(
    "This needs a cluster, and none is set.",
    "Run `howdah login URL`, or start one with `howdah up --dir DIR`. For a local job's page, run it with --report FILE.",
  );
}
