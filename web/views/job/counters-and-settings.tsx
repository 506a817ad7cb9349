// A job's counters and its settings: both are named values in groups.

import type { ReactNode } from "react";
import type { JobDetails } from "../../../src/model/job-status.ts";
import { COUNTER } from "../../../src/model/counters.ts";
import { formatBytes } from "../../../src/util/text.ts";
import { useRoute } from "../../data/router.ts";
import { useJobSettings } from "../../data/job-queries.ts";
import { Card } from "../../components/primitives.tsx";
import { SearchFilter } from "../../components/filters.tsx";
import { Icon } from "../../components/icon.tsx";
import { EmptyState, QueryContent } from "../../components/placeholders.tsx";

interface NamedValue {
  group: string;
  name: string;
  text: string;
  value: ReactNode;
}

const BUILT_IN_GROUPS = new Set<string>(Object.values(COUNTER).map(([group]) => group));

export function CountersTab({ job }: { job: JobDetails }) {
  // A counter has 64 bits, so its value stays text. The job's own counters come first, since its author looks for them.
  const items = job.counters
    .toSorted(([a], [b]) => Number(BUILT_IN_GROUPS.has(a)) - Number(BUILT_IN_GROUPS.has(b)))
    .map(([group, name, text]) => ({
      group,
      name,
      text,
      value: (
        <>
          {BUILT_IN_GROUPS.has(group) && /bytes/i.test(name) && Number(text) >= 1000 && (
            <span className="muted">{formatBytes(Number(text))} · </span>
          )}
          {BigInt(text).toLocaleString("en")}
        </>
      ),
    }));
  return <GroupedValueList what="counters" items={items} emptyText="Tasks add to the counters as they succeed." />;
}

export function SettingsTab({ job }: { job: JobDetails }) {
  const hidden = (
    <span className="badge calm">
      <Icon name="lock" />
      Hidden
    </span>
  );
  return (
    <QueryContent query={useJobSettings(job)}>
      {(settings) => (
        <GroupedValueList
          what="settings"
          emptyText="They were not kept."
          items={settings.map(({ group, name, value }) => ({
            group,
            name,
            text: value ?? "",
            value: value ?? hidden,
          }))}
        />
      )}
    </QueryContent>
  );
}

function GroupedValueList({
  what,
  items,
  emptyText,
}: {
  what: "counters" | "settings";
  items: NamedValue[];
  emptyText: string;
}) {
  const searchText = useRoute().params.search?.trim().toLowerCase() ?? "";
  if (items.length === 0)
    return (
      <div className="card">
        <EmptyState title={`No ${what}`}>{emptyText}</EmptyState>
      </div>
    );
  const shown = items.filter(({ group, name, text }) =>
    `${group} ${name} ${text}`.toLowerCase().includes(searchText),
  );
  return (
    <>
      <div className="filters">
        <SearchFilter param="search" label={`Search the ${what}`} />
      </div>
      {shown.length === 0 && (
        <div className="card">
          <EmptyState title="Nothing matches" />
        </div>
      )}
      <div className={`groups ${what}`}>
        {[...new Set(shown.map(({ group }) => group))].map((group) => (
          <Card key={group} title={group.trim() || "No group"}>
            <dl className="pairs">
              {shown
                .filter((item) => item.group === group)
                .map(({ name, value }, index) => (
                  <div key={index}>
                    <dt>{name}</dt>
                    <dd>{value}</dd>
                  </div>
                ))}
            </dl>
          </Card>
        ))}
      </div>
    </>
  );
}
