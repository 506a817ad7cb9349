import { badValueError } from "../../terminal/option-values.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { parseDuration } from "../../util/units.ts";
import { connectFromCli } from "../connect.ts";
import { DEFAULT_LIST_LIMIT, JSON_OPTION, LIMIT_OPTION } from "../options/common-options.ts";
import { formatIsoAsLocalTime, printTableOrJson } from "../output/tables.ts";
import { defineCommand } from "../parser/command.ts";

export const audit = defineCommand({
  summary: "Lists who did what, and what was refused, newest first.",
  options: {
    user: { value: "NAME", description: "Lists only this user's records." },
    action: { value: "ACTION", description: "Lists only this action, such as `job.submit`." },
    target: { value: "NAME", description: "Lists only the records about this job, queue, worker or user." },
    result: {
      value: "RESULT",
      description: "Lists only this result: `OK`, `DUPLICATE`, or a refusal's error code.",
    },
    since: {
      value: "TIME",
      description:
        "Lists only the records since this time. Give a date and time, such as `2027-01-31T09:00`, or a duration, such as `2h` for the last two hours.",
      parse: parseStartTime,
    },
    limit: LIMIT_OPTION,
    json: JSON_OPTION,
  },

  async run({ json, ...filter }, { terminal }) {
    const records = await connectFromCli(terminal).audit({ limit: DEFAULT_LIST_LIMIT, ...filter });
    printTableOrJson(
      records,
      { json },
      {
        TIME: ({ at }) => formatIsoAsLocalTime(at),
        USER: ({ user }) => user,
        ADDRESS: ({ address }) => address,
        ACTION: ({ action }) => action,
        RESULT: ({ result }) => result,
        // A target that is not one plain word is quoted, so that it cannot pose as the next column.
        TARGET: ({ target }) => (/^[\w./@-]*$/.test(target) ? target : quoteExcerpt(target)),
        DETAIL: ({ detail }) => detail,
      },
    );
  },
});

/** Returns an ISO time. */
function parseStartTime(option: string, text: string): string {
  const agoMs = parseDuration(text);
  if (agoMs !== null) return new Date(Math.max(Date.now() - agoMs, 0)).toISOString();
  const atMs = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN;
  if (!Number.isNaN(atMs)) return new Date(atMs).toISOString();
  throw badValueError(option, text, "a duration such as 2h, or a time such as 2027-01-31T09:00");
}
