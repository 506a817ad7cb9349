import { requestSignInLink } from "../../client/cluster/sign-in-link.ts";
import { COMMAND_RETRY_TIMEOUT_MS, requireTracker } from "../connect.ts";
import { JOB_OPERAND, JSON_OPTION } from "../options/common-options.ts";
import { printJson } from "../output/tables.ts";
import { defineCommand } from "../parser/command.ts";

export const ui = defineCommand({
  summary: "Prints a link that signs one browser in to the cluster's web UI, as you.",
  details: "See [The web UI](../guides/web-ui.md).",
  operands: { job: { value: "JOB", description: "The job whose page the link opens.", parse: JOB_OPERAND.parse } },
  options: { json: JSON_OPTION },

  async run({ job, json }, { terminal }) {
    const path = job === undefined ? "/" : `/jobs/${job}`;
    const link = await requestSignInLink(requireTracker(), path, { patienceMs: COMMAND_RETRY_TIMEOUT_MS });
    if (json) return printJson(link);
    terminal.print("This link signs one browser in as you. It works once, within 15 minutes.\n");
    process.stdout.write(`${link.url}\n`);
  },
});
