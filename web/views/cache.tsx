import type { UserInfo } from "../../src/protocol/api.ts";
import { CACHE_ENTRY_STATES, type CacheEntry, type CacheStats } from "../../src/model/files/cache-stats.ts";
import { isAttemptId, jobIdOfAttempt } from "../../src/model/ids.ts";
import type { WorkerStats } from "../../src/protocol/schemas/monitoring.ts";
import { formatBytes, formatCount, formatPlural } from "../../src/util/text.ts";
import { useRoute } from "../data/router.ts";
import { toSentenceCase, formatJobNumber, formatPercent, formatRoughDuration, sum } from "../data/format.ts";
import { usePolledApi, useNow } from "../data/polling.ts";
import { callApiJson } from "../data/session.ts";
import { ConfirmButton } from "../components/confirm-button.tsx";
import {
  RelativeTime,
  StateBadge,
  Card,
  DescriptionList,
  PageHeading,
  Link,
  ProgressBar,
} from "../components/primitives.tsx";
import { toFilterChoices, SelectFilter, SearchFilter, type FilterChoices } from "../components/filters.tsx";
import { EmptyState, QueryContent } from "../components/placeholders.tsx";
import { PagedTable, Table } from "../components/table.tsx";

const POLL_MS = 2000;
const STALLED_MS = 10_000;
/**
 * The most entries in one poll, divided among the workers. Every worker is asked, so a large cluster is polled slowly.
 */
const MAX_ENTRIES = 10_000;
const POLL_MS_PER_WORKER = 50;
const MAX_SHOWN_DOWNLOADS = 20;

const formatHitRate = (hits: number, misses: number) =>
  hits + misses > 0 ? formatPercent(hits / (hits + misses)) : "–";
const ENTRY_STATE_LABELS: Partial<Record<string, string>> = { LOCALIZED: "Ready", INIT: "Queued" };
const entryStateLabel = (state: string) => ENTRY_STATE_LABELS[state] ?? toSentenceCase(state);

function describeVisibility({ visibility, user }: CacheEntry): string {
  if (visibility === "public") return "Public";
  return visibility === "job" ? `For one job of ${user}` : `Private to ${user}`;
}

export function CacheView({ me }: { me: UserInfo }) {
  const vitals = usePolledApi<WorkerStats[]>("/workers/vitals", {}, POLL_MS);
  return (
    <>
      <PageHeading title="Cache">
        {me.isAdministrator && (
          <ConfirmButton
            name="Prune"
            question="Prune every worker’s cache?"
            onConfirm={() => callApiJson("/cache/prune", { method: "POST" })}
          >
            Entries that no task holds are removed. Jobs that need them will download them again.
          </ConfirmButton>
        )}
      </PageHeading>
      <QueryContent query={vitals}>{(workers) => <WorkerCaches workers={workers} me={me} />}</QueryContent>
    </>
  );
}

function WorkerCaches({ workers, me }: { workers: WorkerStats[]; me: UserInfo }) {
  const { search = "", worker, state } = useRoute().params;
  const selectedWorkers = workers.filter(({ name }) => !worker || name === worker);
  const limit = Math.ceil(MAX_ENTRIES / Math.max(selectedWorkers.length, 1));
  const entries = usePolledApi<CacheEntry[]>(
    "/cache",
    { worker, limit, partial: true },
    Math.max(POLL_MS, POLL_MS_PER_WORKER * selectedWorkers.length),
  );
  const total = (count: (stats: CacheStats) => number) => sum(selectedWorkers, ({ cache }) => count(cache));
  const hits = total(({ totals }) => totals.hits);
  const misses = total(({ totals }) => totals.misses);
  const downloads = entries.data?.filter((entry) => entry.state === "DOWNLOADING") ?? [];
  const stalled = selectedWorkers.filter(({ cache }) => cache.longestStallMs > STALLED_MS);
  return (
    <>
      <DescriptionList
        variant="figures"
        items={{
          "Hit rate": (
            <>
              {formatHitRate(hits, misses)}{" "}
              <small>
                {formatPlural(hits, "hit")}, {formatCount(misses)} missed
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
          A download on {name} has made no progress for {formatRoughDuration(cache.longestStallMs)}.
        </p>
      ))}
      {downloads.length > 0 && <DownloadsCard entries={downloads.slice(0, MAX_SHOWN_DOWNLOADS)} />}
      <div className="filters">
        <SearchFilter param="search" label="Search by source or user" />
        <SelectFilter
          param="worker"
          label="Worker"
          choices={[["", "Any worker"], ...toFilterChoices(workers.map(({ name }) => name).toSorted())]}
        />
        <SelectFilter
          param="state"
          label="State"
          choices={[
            ["", "Any state"],
            ...(CACHE_ENTRY_STATES.map((each) => [each, entryStateLabel(each)]) satisfies FilterChoices),
          ]}
        />
      </div>
      <div className="card flush">
        <QueryContent query={entries}>
          {(all) => {
            const shown = all.filter(
              (entry) =>
                (!state || entry.state === state) &&
                `${entry.source} ${entry.user ?? ""}`.toLowerCase().includes(search.trim().toLowerCase()),
            );
            if (shown.length > 0)
              return <EntryTable entries={shown.toSorted((a, b) => b.lastUsedAt.localeCompare(a.lastUsedAt))} />;
            return all.length > 0 ? (
              <EmptyState title="No entry matches" />
            ) : (
              <EmptyState title="Nothing is cached">
                Workers keep the files, archives and URLs that jobs ship.
              </EmptyState>
            );
          }}
        </QueryContent>
      </div>
      <p className="muted">
        {!me.isAdministrator && "The list has your own entries and the public ones. "}
        {selectedWorkers.some(({ cache }) => sum(Object.values(cache.entries), Number) > limit) &&
          `It has at most ${formatCount(limit)} of each worker’s. `}
        Counts are since each worker started.
      </p>
    </>
  );
}

function DownloadsCard({ entries }: { entries: CacheEntry[] }) {
  return (
    <Card title="Downloads in progress">
      <Table
        label="Downloads in progress"
        rows={entries}
        keyOf={(_, index) => index}
        columns={[
          { name: "Source", variant: "main", cell: ({ source }) => <span className="path">{source}</span> },
          { name: "Worker", cell: ({ worker }) => worker },
          { name: "Waiting for it", cell: (entry) => <LeaseHolders entry={entry} /> },
          {
            name: "Arrived",
            variant: "wide",
            cell: ({ bytes, reservedBytes }) => (
              <div className="gauge">
                <ProgressBar label="Arrived" parts={[["download", bytes / (reservedBytes || 1)]]} />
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

function EntryTable({ entries }: { entries: CacheEntry[] }) {
  const nowMs = useNow();
  return (
    <PagedTable
      label="Entries"
      rows={entries}
      keyOf={(_, index) => index}
      columns={[
        {
          name: "Source",
          variant: "main",
          cell: (entry) => (
            <>
              <span className="path">{entry.source}</span>
              <small>{describeVisibility(entry)}</small>
            </>
          ),
        },
        { name: "State", cell: ({ state }) => <StateBadge state={state}>{entryStateLabel(state)}</StateBadge> },
        { name: "Worker", cell: ({ worker }) => worker },
        { name: "Held by", cell: (entry) => <LeaseHolders entry={entry} /> },
        { name: "Last used", cell: ({ lastUsedAt }) => <RelativeTime at={lastUsedAt} nowMs={nowMs} /> },
        { name: "Size", variant: "number", cell: ({ bytes }) => formatBytes(bytes) },
      ]}
    />
  );
}

function LeaseHolders({ entry }: { entry: CacheEntry }) {
  const jobs = entry.holders.filter(isAttemptId).map(jobIdOfAttempt);
  if (jobs.length === 0) return <span className="muted">–</span>;
  return [...new Set(jobs)].map((job) => (
    <div key={job}>
      <Link to={`/jobs/${job}`}>
        {formatPlural(jobs.filter((each) => each === job).length, "task")} of {formatJobNumber(job)}
      </Link>
    </div>
  ));
}
