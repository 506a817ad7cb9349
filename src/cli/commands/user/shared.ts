// The options that `howdah user add` and `howdah user set` share.

import type { OptionTable } from "../../parser/options.ts";
import type { UserSettings } from "../../../protocol/api.ts";

export const USER_OPTIONS = {
  osUser: {
    value: "ACCOUNT",
    description: "Runs the user's tasks under this OS account. Only a worker that runs as root can do so.",
  },
  group: {
    value: "NAME",
    description: "Puts the user in this group, or in several in a comma list.",
    repeatable: true,
    parse: (_option, list) => list.split(","),
  },
  admin: { description: "Makes the user an administrator." },
} as const satisfies OptionTable;

/** A value of `false` comes from the option's `--no-` form. */
export function toUserSettings(values: {
  admin?: boolean;
  group?: string[][] | false;
  osUser?: string | false;
}): Partial<UserSettings> {
  const { admin, group, osUser } = values;
  return {
    isAdministrator: admin,
    groups: group === false ? [] : group?.flat(),
    osUser: osUser === false ? null : osUser,
  };
}
