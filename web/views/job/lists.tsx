// A job's counters and its settings: both are named values in groups.

import type { ReactNode } from "react";
import type { JobDetails } from "../../../src/protocol/api.ts";
import { COUNTER } from "../../../src/model/counters.ts";
import { formatBytes } from "../../../src/util/text.ts";
import { useAddress } from "../../data/address.ts";
import { useSettings } from "../../data/job.ts";
import { Card } from "../../parts/basics.tsx";
import { Search } from "../../parts/filters.tsx";
import { Icon } from "../../parts/icon.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";

interface Item {
  group: string;
  name: string;
  text: string;
  value: ReactNode;
}

const BUILT_IN_GROUPS = new Set<string>(Object.values(COUNTER).map(([group]) => group));

export function Counters({ job }: { job: JobDetails }) {
  // A counter has 64 bits, so it stays text. The job's own come first, since they are what its author looks for.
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
  return <Groups what="counters" items={items} none="Tasks add to the counters as they succeed." />;
}

export function Settings({ job }: { job: JobDetails }) {
  const hidden = (
    <span className="badge calm">
      <Icon name="lock" />
      Hidden
    </span>
  );
  return (
    <Loaded answer={useSettings(job)}>
      {(settings) => (
        <Groups
          what="settings"
          none="They were not kept."
          items={settings.map(({ group, name, value }) => ({
            group,
            name,
            text: value ?? "",
            value: value ?? hidden,
          }))}
        />
      )}
    </Loaded>
  );
}

function Groups({ what, items, none }: { what: "counters" | "settings"; items: Item[]; none: string }) {
  const word = useAddress().params.search?.trim().toLowerCase() ?? "";
  if (items.length === 0)
    return (
      <div className="card">
        <Empty title={`No ${what}`}>{none}</Empty>
      </div>
    );
  const shown = items.filter(({ group, name, text }) => `${group} ${name} ${text}`.toLowerCase().includes(word));
  return (
    <>
      <div className="filters">
        <Search param="search" label={`Search the ${what}`} />
      </div>
      {shown.length === 0 && (
        <div className="card">
          <Empty title="Nothing matches" />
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
