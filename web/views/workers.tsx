import type { UserInfo, WorkerInfo } from "../../src/protocol/api.ts";
import type { WorkerStats } from "../../src/protocol/schemas/monitoring.ts";
import { POOL_WORKER_STAGES, type PoolInfo } from "../../src/model/pools.ts";
import { formatSize } from "../../src/util/units.ts";
import { describeResources } from "../../src/model/resources.ts";
import { formatCount, formatPlural } from "../../src/util/text.ts";
import { useRoute } from "../data/router.ts";
import { formatTimeOfDay, toSentenceCase, formatPercent, formatRoughDuration, sum } from "../data/format.ts";
import { usePolledApi } from "../data/polling.ts";
import { callApiJson } from "../data/session.ts";
import { ConfirmButton } from "../components/confirm-button.tsx";
import { StateBadge, Card, DescriptionList, PageHeading, ProgressBar } from "../components/primitives.tsx";
import { toFilterChoices, SelectFilter, SearchFilter, ToggleFilter } from "../components/filters.tsx";
import { EmptyState, QueryContent } from "../components/placeholders.tsx";
import { PagedTable, Table } from "../components/table.tsx";
import { CopyableText, RichText } from "../components/text.tsx";

const POLL_MS = 2000;
/** A heartbeat is due each second. */
const LATE_HEARTBEAT_MS = 3000;

type WorkerRow = WorkerInfo & { vitals: WorkerStats | undefined };

const STATE_DESCRIPTIONS: Partial<Record<WorkerInfo["state"], string>> = {
  SET_ASIDE: "Tasks of several jobs failed on it",
  DRAINING: "Jobs still need it",
  DRAINED: "It may be stopped",
  DISCONNECTED: "The tracker waits for it",
  LOST: "It was given up",
};

const isHeartbeatLate = ({ vitals }: WorkerRow) => (vitals?.silentMs ?? 0) > LATE_HEARTBEAT_MS;
const isUnhealthy = (worker: WorkerRow) =>
  isHeartbeatLate(worker) || !["ACTIVE", "DRAINING", "DRAINED"].includes(worker.state);
const usedAmountOf = ({ vitals }: WorkerRow, resource: string) => vitals?.used[resource] ?? 0;

export function WorkersView({ me }: { me: UserInfo }) {
  const workers = usePolledApi<WorkerInfo[]>("/workers", {}, POLL_MS);
  const vitals = new Map(
    usePolledApi<WorkerStats[]>("/workers/vitals", {}, POLL_MS).data?.map((each) => [each.name, each]),
  );
  const pools = usePolledApi<PoolInfo[]>("/pools", {}, POLL_MS).data ?? [];
  return (
    <>
      <PageHeading title="Workers" />
      <QueryContent query={workers}>
        {(infos) => {
          const all = infos.map((info) => ({ ...info, vitals: vitals.get(info.name) }));
          return (
            <>
              <WorkerTotals workers={all} />
              {pools.length > 0 && <PoolsCard pools={pools} />}
              {all.length > 0 ? (
                <WorkerList workers={all} me={me} />
              ) : (
                <div className="card">
                  <EmptyState title="No worker has joined">
                    <p>
                      {pools.length > 0
                        ? "The pools start some when tasks wait. To add one by hand:"
                        : "Jobs wait until one does. On each machine:"}
                    </p>
                    <CopyableText text="howdah worker start --dir DIR --join worker.env" what="the command" />
                  </EmptyState>
                </div>
              )}
            </>
          );
        }}
      </QueryContent>
    </>
  );
}

function WorkerTotals({ workers }: { workers: WorkerRow[] }) {
  const present = workers.filter(({ state }) => state !== "LOST");
  const load = (resource: string, format: (amount: number) => string) => (
    <>
      {format(sum(present, (worker) => usedAmountOf(worker, resource)))}{" "}
      <small>of {format(sum(present, ({ resources }) => resources[resource] ?? 0))}</small>
    </>
  );
  return (
    <DescriptionList
      variant="figures"
      items={{
        Active: (
          <>
            {formatCount(workers.filter(({ state }) => state === "ACTIVE").length)}{" "}
            <small>of {formatCount(workers.length)}</small>
          </>
        ),
        "In trouble": formatCount(workers.filter(isUnhealthy).length),
        "Slots in use": load("cpus", formatCount),
        "Memory reserved": load("memory", formatSize),
      }}
    />
  );
}

function WorkerList({ workers, me }: { workers: WorkerRow[]; me: UserInfo }) {
  const { search = "", rack, show } = useRoute().params;
  const racks = [...new Set(workers.flatMap((worker) => worker.rack ?? []))].toSorted();
  const shown = workers
    .filter((worker) => `${worker.name} ${worker.host}`.toLowerCase().includes(search.trim().toLowerCase()))
    .filter((worker) => (!rack || worker.rack === rack) && (show !== "trouble" || isUnhealthy(worker)))
    .toSorted((a, b) => (a.rack ?? "").localeCompare(b.rack ?? ""));
  const hasExtraResources = workers.some((worker) => extraResourcesOf(worker).length > 0);
  return (
    <>
      {racks.length > 0 && <RacksCard racks={racks} workers={workers} />}
      <div className="filters">
        <SearchFilter param="search" label="Search by name or host" />
        <ToggleFilter
          param="show"
          label="Health"
          choices={[
            ["", "All"],
            ["trouble", "In trouble"],
          ]}
        />
        {racks.length > 0 && (
          <SelectFilter param="rack" label="Rack" choices={[["", "Any rack"], ...toFilterChoices(racks)]} />
        )}
      </div>
      <div className="card flush">
        {shown.length === 0 ? (
          <EmptyState title="No worker matches" />
        ) : (
          <PagedTable
            label="Workers"
            rows={shown}
            keyOf={({ name }) => name}
            columns={[
              {
                name: "Worker",
                variant: "main",
                cell: ({ name, host, rack: own }) => (
                  <>
                    <span className="name">{name}</span>
                    <small>{[host, own].filter(Boolean).join(" · ")}</small>
                  </>
                ),
              },
              {
                name: "State",
                cell: (worker) => (
                  <>
                    <StateBadge state={worker.state} />
                    <small className="wraps">{worker.trouble ?? STATE_DESCRIPTIONS[worker.state]}</small>
                  </>
                ),
              },
              {
                name: "Heartbeat",
                cell: (worker) => <HeartbeatCell worker={worker} />,
              },
              {
                name: "Slots",
                variant: "wide",
                cell: (worker) => (
                  <UsageGauge
                    label="Slots"
                    used={usedAmountOf(worker, "cpus")}
                    all={worker.slots}
                    format={formatCount}
                    note={formatPlural(worker.runningTasks, "task")}
                  />
                ),
              },
              {
                name: "Memory reserved",
                variant: "wide",
                cell: (worker) => (
                  <UsageGauge
                    label="Memory"
                    used={usedAmountOf(worker, "memory")}
                    all={worker.memoryBytes}
                    format={formatSize}
                  />
                ),
              },
              hasExtraResources && {
                name: "Other",
                cell: (worker) =>
                  extraResourcesOf(worker).map(([name, all]) => (
                    <small key={name}>
                      {usedAmountOf(worker, name)} of {all} {name}
                    </small>
                  )),
              },
              me.isAdministrator && {
                name: "Action",
                variant: "number",
                cell: (worker) => worker.state !== "LOST" && <DrainButton worker={worker} />,
              },
            ]}
          />
        )}
      </div>
    </>
  );
}

function HeartbeatCell({ worker }: { worker: WorkerRow }) {
  if (!worker.vitals) return "None";
  if (!isHeartbeatLate(worker)) return "On time";
  return <StateBadge state="DISCONNECTED">{formatRoughDuration(worker.vitals.silentMs)} ago</StateBadge>;
}

const extraResourcesOf = ({ resources }: WorkerRow) =>
  Object.entries(resources).filter(([name, amount]) => name !== "cpus" && name !== "memory" && amount > 0);

function UsageGauge({
  label,
  used,
  all,
  format,
  note,
}: {
  label: string;
  used: number;
  all: number;
  format: (amount: number) => string;
  note?: string;
}) {
  return (
    <div className="gauge">
      <ProgressBar label={label} parts={[["map", used / (all || 1)]]} />
      <small>
        {format(used)} of {format(all)}
        {note && ` · ${note}`}
      </small>
    </div>
  );
}

function RacksCard({ racks, workers }: { racks: string[]; workers: WorkerRow[] }) {
  return (
    <Card title="Racks">
      <ul className="racks">
        {racks.map((rack) => {
          const own = workers.filter((worker) => worker.rack === rack && worker.state !== "LOST");
          const load = sum(own, (worker) => usedAmountOf(worker, "cpus")) / (sum(own, ({ slots }) => slots) || 1);
          const unhealthyCount = workers.filter((worker) => worker.rack === rack && isUnhealthy(worker)).length;
          return (
            <li key={rack} className="gauge">
              <span className="name">{rack}</span>
              <ProgressBar label={`Slots in use in ${rack}`} parts={[["map", load]]} />
              <small>
                {formatPlural(own.length, "worker")} · {formatPercent(load)} busy
                {unhealthyCount > 0 && ` · ${unhealthyCount} in trouble`}
              </small>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function DrainButton({ worker: { name, state } }: { worker: WorkerRow }) {
  const verb = state === "DRAINING" || state === "DRAINED" ? "resume" : "drain";
  return (
    <ConfirmButton
      name={toSentenceCase(verb)}
      question={`${toSentenceCase(verb)} the worker ${name}?`}
      onConfirm={() => callApiJson(`/workers/${name}/${verb}`, { method: "POST" })}
    >
      {verb === "drain"
        ? "It gets no new work. Its tasks run on, and it is drained once no job needs it."
        : "It gets work again."}
    </ConfirmButton>
  );
}

function PoolsCard({ pools }: { pools: PoolInfo[] }) {
  return (
    <Card title="Pools">
      <Table
        label="Pools"
        rows={pools}
        keyOf={({ name }) => name}
        columns={[
          {
            name: "Pool",
            variant: "main",
            cell: (pool) => (
              <>
                <span className="name">{pool.name}</span>
                <small className="wraps">
                  {toSentenceCase(pool.kind)} · each worker has{" "}
                  {describeResources(Object.entries(pool.workerResources))}
                </small>
              </>
            ),
          },
          { name: "State", variant: "wide", cell: (pool) => <PoolStateCell pool={pool} /> },
          {
            name: "Workers",
            variant: "wide",
            cell: ({ name, workers, maxWorkers }) => (
              <div className="gauge">
                <ProgressBar
                  label={`Active workers of ${name}`}
                  parts={[
                    ["map", workers.active / (maxWorkers || 1)],
                    ["download", (workers.queued + workers.starting) / (maxWorkers || 1)],
                    ["wait", workers.leaving / (maxWorkers || 1)],
                  ]}
                />
                <small>
                  {POOL_WORKER_STAGES.flatMap((stage) =>
                    workers[stage] > 0 ? `${workers[stage]} ${stage}` : [],
                  ).join(", ") || "None"}
                </small>
              </div>
            ),
          },
          {
            name: "Size",
            variant: "number",
            cell: ({ minWorkers, maxWorkers }) => `${minWorkers} to ${maxWorkers}`,
          },
        ]}
      />
    </Card>
  );
}

function PoolStateCell({ pool: { problem, waitingFor, retryAt, workers } }: { pool: PoolInfo }) {
  const isGrowing = workers.queued + workers.starting > 0;
  const healthyBadge = isGrowing ? (
    <StateBadge state="WAITING">Growing</StateBadge>
  ) : (
    <StateBadge state="OK">Steady</StateBadge>
  );
  return (
    <>
      {problem ? <StateBadge state="FAILED">Failing</StateBadge> : healthyBadge}
      <small className="wraps">
        <RichText text={problem ?? (waitingFor ? `Its workers wait: ${waitingFor}` : "")} />
        {retryAt && ` It tries again at ${formatTimeOfDay(Date.parse(retryAt))}.`}
      </small>
    </>
  );
}
