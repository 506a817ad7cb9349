import type { UserInfo } from "../../src/protocol/api.ts";
import { ENTRY_STATES, type CacheEntry, type CacheStats } from "../../src/model/cache.ts";
import { isAttemptId, jobOf } from "../../src/model/ids.ts";
import type { WorkerVitals } from "../../src/protocol/insight.ts";
import { formatBytes, formatCount, plural } from "../../src/util/text.ts";
import { useAddress } from "../data/address.ts";
import { inWords, numberOf, percent, roughly, sum } from "../data/format.ts";
import { useApi, useNow } from "../data/live.ts";
import { callJson } from "../data/session.ts";
import { Action } from "../parts/action.tsx";
import { Ago, Badge, Card, Facts, Heading, Link, Meter } from "../parts/basics.tsx";
import { named, Pick, Search, type Choices } from "../parts/filters.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { PagedTable, Table } from "../parts/table.tsx";

const LIVE_MS = 2000;
const STALLED_MS = 10_000;
/** Each worker is asked for its entries, so a large cluster is asked for fewer, and less often. */
const MAX_ENTRIES = 10_000;
const MS_PER_WORKER = 50;
const MAX_SHOWN_DOWNLOADS = 20;

const hitRate = (hits: number, misses: number) => (hits + misses > 0 ? percent(hits / (hits + misses)) : "–");
const stateName = (state: string) =>
  state === "LOCALIZED" ? "Ready" : state === "INIT" ? "Queued" : inWords(state);

export function Cache({ me }: { me: UserInfo }) {
  const vitals = useApi<WorkerVitals[]>("/workers/vitals", {}, LIVE_MS);
  return (
    <>
      <Heading title="Cache">
        {me.isAdministrator && (
          <Action
            name="Prune"
            question="Prune every worker’s cache?"
            act={() => callJson("/cache/prune", { method: "POST" })}
          >
            Entries that no task holds are removed. Jobs that need them will download them again.
          </Action>
        )}
      </Heading>
      <Loaded answer={vitals}>{(workers) => <Caches workers={workers} me={me} />}</Loaded>
    </>
  );
}

function Caches({ workers, me }: { workers: WorkerVitals[]; me: UserInfo }) {
  const { search = "", worker, state } = useAddress().params;
  const asked = workers.filter(({ name }) => !worker || name === worker);
  const limit = Math.ceil(MAX_ENTRIES / Math.max(asked.length, 1));
  const entries = useApi<CacheEntry[]>(
    "/cache",
    { worker, limit, partial: true },
    Math.max(LIVE_MS, MS_PER_WORKER * asked.length),
  );
  const total = (count: (stats: CacheStats) => number) => sum(asked, ({ cache }) => count(cache));
  const [hits, misses] = [total(({ totals }) => totals.hits), total(({ totals }) => totals.misses)];
  const downloads = entries.data?.filter((entry) => entry.state === "DOWNLOADING") ?? [];
  const stalled = asked.filter(({ cache }) => cache.longestStallMs > STALLED_MS);
  return (
    <>
      <Facts
        look="figures"
        items={{
          "Hit rate": (
            <>
              {hitRate(hits, misses)}{" "}
              <small>
                {plural(hits, "hit")}, {formatCount(misses)} missed
              </small>
            </>
          ),
          "Space used": (
            <>
              {formatBytes(total((cache) => cache.reservedBytes))}{" "}
              <small>of {formatBytes(total((cache) => cache.budgetBytes))}</small>
            </>
          ),
          Entries: (
            <>
              {formatCount(total((cache) => cache.entries.LOCALIZED))}{" "}
              <small>{formatCount(total(({ totals }) => totals.evictions))} evicted</small>
            </>
          ),
          Downloading: (
            <>
              {formatCount(total((cache) => cache.entries.DOWNLOADING))}{" "}
              <small>{formatCount(total(({ totals }) => totals.failures))} have failed</small>
            </>
          ),
        }}
      />
      {stalled.slice(0, MAX_SHOWN_DOWNLOADS).map(({ name, cache }) => (
        <p key={name} className="notice warn">
          A download on {name} has made no progress for {roughly(cache.longestStallMs)}.
        </p>
      ))}
      {downloads.length > 0 && <Downloads entries={downloads.slice(0, MAX_SHOWN_DOWNLOADS)} />}
      <div className="filters">
        <Search param="search" label="Search by source or user" />
        <Pick
          param="worker"
          label="Worker"
          choices={[["", "Any worker"], ...named(workers.map(({ name }) => name).toSorted())]}
        />
        <Pick
          param="state"
          label="State"
          choices={[["", "Any state"], ...(ENTRY_STATES.map((each) => [each, stateName(each)]) satisfies Choices)]}
        />
      </div>
      <div className="card flush">
        <Loaded answer={entries}>
          {(all) => {
            const shown = all.filter(
              (entry) =>
                (!state || entry.state === state) &&
                `${entry.source} ${entry.user ?? ""}`.toLowerCase().includes(search.trim().toLowerCase()),
            );
            if (shown.length > 0)
              return <Entries entries={shown.toSorted((a, b) => b.lastUsedAt.localeCompare(a.lastUsedAt))} />;
            return all.length > 0 ? (
              <Empty title="No entry matches" />
            ) : (
              <Empty title="Nothing is cached">Workers keep the files, archives and URLs that jobs ship.</Empty>
            );
          }}
        </Loaded>
      </div>
      <p className="muted">
        {!me.isAdministrator && "The list has your own entries and the public ones. "}
        {asked.some(({ cache }) => sum(Object.values(cache.entries), Number) > limit) &&
          `It has at most ${formatCount(limit)} of each worker’s. `}
        Counts are since each worker started.
      </p>
    </>
  );
}

function Downloads({ entries }: { entries: CacheEntry[] }) {
  return (
    <Card title="Downloads in progress">
      <Table
        label="Downloads in progress"
        rows={entries}
        keyOf={(_, index) => index}
        columns={[
          { name: "Source", look: "main", cell: ({ source }) => <span className="path">{source}</span> },
          { name: "Worker", cell: ({ worker }) => worker },
          { name: "Waiting for it", cell: (entry) => <Holders entry={entry} /> },
          {
            name: "Arrived",
            look: "wide",
            cell: ({ bytes, reservedBytes }) => (
              <div className="gauge">
                <Meter label="Arrived" parts={[["download", bytes / (reservedBytes || 1)]]} />
                <small>
                  {formatBytes(bytes)} of {formatBytes(reservedBytes)} reserved
                </small>
              </div>
            ),
          },
        ]}
      />
    </Card>
  );
}

function Entries({ entries }: { entries: CacheEntry[] }) {
  const nowMs = useNow();
  return (
    <PagedTable
      label="Entries"
      rows={entries}
      keyOf={(_, index) => index}
      columns={[
        {
          name: "Source",
          look: "main",
          cell: ({ source, visibility, user }) => (
            <>
              <span className="path">{source}</span>
              <small>
                {visibility === "public"
                  ? "Public"
                  : visibility === "job"
                    ? `For one job of ${user}`
                    : `Private to ${user}`}
              </small>
            </>
          ),
        },
        { name: "State", cell: ({ state }) => <Badge state={state}>{stateName(state)}</Badge> },
        { name: "Worker", cell: ({ worker }) => worker },
        { name: "Held by", cell: (entry) => <Holders entry={entry} /> },
        { name: "Last used", cell: ({ lastUsedAt }) => <Ago at={lastUsedAt} nowMs={nowMs} /> },
        { name: "Size", look: "number", cell: ({ bytes }) => formatBytes(bytes) },
      ]}
    />
  );
}

function Holders({ entry }: { entry: CacheEntry }) {
  const jobs = entry.holders.filter(isAttemptId).map(jobOf);
  if (jobs.length === 0) return <span className="muted">–</span>;
  return [...new Set(jobs)].map((job) => (
    <div key={job}>
      <Link to={`/jobs/${job}`}>
        {plural(jobs.filter((each) => each === job).length, "task")} of {numberOf(job)}
      </Link>
    </div>
  ));
}
