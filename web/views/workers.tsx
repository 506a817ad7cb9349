import type { UserInfo, WorkerInfo } from "../../src/protocol/api.ts";
import type { WorkerVitals } from "../../src/protocol/insight.ts";
import { POOL_STAGES, type PoolInfo } from "../../src/model/pools.ts";
import { formatSize } from "../../src/util/units.ts";
import { describeResources } from "../../src/model/resources.ts";
import { formatCount, plural } from "../../src/util/text.ts";
import { useAddress } from "../data/address.ts";
import { clockTime, inWords, percent, roughly, sum } from "../data/format.ts";
import { useApi } from "../data/live.ts";
import { callJson } from "../data/session.ts";
import { Action } from "../parts/action.tsx";
import { Badge, Card, Facts, Heading, Meter } from "../parts/basics.tsx";
import { named, Pick, Search, Switch } from "../parts/filters.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { PagedTable, Table } from "../parts/table.tsx";
import { Copyable, Prose } from "../parts/text.tsx";

const LIVE_MS = 2000;
/** A heartbeat is due each second. */
const LATE_MS = 3000;

type Worker = WorkerInfo & { vitals: WorkerVitals | undefined };

const MEANINGS: Partial<Record<WorkerInfo["state"], string>> = {
  SET_ASIDE: "Tasks of several jobs failed on it",
  DRAINING: "Jobs still need it",
  DRAINED: "It may be stopped",
  DISCONNECTED: "The tracker waits for it",
  LOST: "It was given up",
};

const isLate = ({ vitals }: Worker) => (vitals?.silentMs ?? 0) > LATE_MS;
const isUnwell = (worker: Worker) => isLate(worker) || !["ACTIVE", "DRAINING", "DRAINED"].includes(worker.state);
const usedOf = ({ vitals }: Worker, resource: string) => vitals?.used[resource] ?? 0;

export function Workers({ me }: { me: UserInfo }) {
  const workers = useApi<WorkerInfo[]>("/workers", {}, LIVE_MS);
  const vitals = new Map(
    useApi<WorkerVitals[]>("/workers/vitals", {}, LIVE_MS).data?.map((each) => [each.name, each]),
  );
  const pools = useApi<PoolInfo[]>("/pools", {}, LIVE_MS).data ?? [];
  return (
    <>
      <Heading title="Workers" />
      <Loaded answer={workers}>
        {(infos) => {
          const all = infos.map((info) => ({ ...info, vitals: vitals.get(info.name) }));
          return (
            <>
              <Totals workers={all} />
              {pools.length > 0 && <Pools pools={pools} />}
              {all.length > 0 ? (
                <Fleet workers={all} me={me} />
              ) : (
                <div className="card">
                  <Empty title="No worker has joined">
                    <p>
                      {pools.length > 0
                        ? "The pools start some when tasks wait. To add one by hand:"
                        : "Jobs wait until one does. On each machine:"}
                    </p>
                    <Copyable text="howdah worker start --dir DIR --join worker.env" what="the command" />
                  </Empty>
                </div>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}

function Totals({ workers }: { workers: Worker[] }) {
  const present = workers.filter(({ state }) => state !== "LOST");
  const load = (resource: string, format: (amount: number) => string) => (
    <>
      {format(sum(present, (worker) => usedOf(worker, resource)))}{" "}
      <small>of {format(sum(present, ({ resources }) => resources[resource] ?? 0))}</small>
    </>
  );
  return (
    <Facts
      look="figures"
      items={{
        Active: (
          <>
            {formatCount(workers.filter(({ state }) => state === "ACTIVE").length)}{" "}
            <small>of {formatCount(workers.length)}</small>
          </>
        ),
        "In trouble": formatCount(workers.filter(isUnwell).length),
        "Slots in use": load("cpus", formatCount),
        "Memory reserved": load("memory", formatSize),
      }}
    />
  );
}

function Fleet({ workers, me }: { workers: Worker[]; me: UserInfo }) {
  const { search = "", rack, show } = useAddress().params;
  const racks = [...new Set(workers.flatMap((worker) => worker.rack ?? []))].toSorted();
  const shown = workers
    .filter((worker) => `${worker.name} ${worker.host}`.toLowerCase().includes(search.trim().toLowerCase()))
    .filter((worker) => (!rack || worker.rack === rack) && (show !== "trouble" || isUnwell(worker)))
    .toSorted((a, b) => (a.rack ?? "").localeCompare(b.rack ?? ""));
  const hasOthers = workers.some((worker) => othersOf(worker).length > 0);
  return (
    <>
      {racks.length > 0 && <Racks racks={racks} workers={workers} />}
      <div className="filters">
        <Search param="search" label="Search by name or host" />
        <Switch
          param="show"
          label="Health"
          choices={[
            ["", "All"],
            ["trouble", "In trouble"],
          ]}
        />
        {racks.length > 0 && <Pick param="rack" label="Rack" choices={[["", "Any rack"], ...named(racks)]} />}
      </div>
      <div className="card flush">
        {shown.length === 0 ? (
          <Empty title="No worker matches" />
        ) : (
          <PagedTable
            label="Workers"
            rows={shown}
            keyOf={({ name }) => name}
            columns={[
              {
                name: "Worker",
                look: "main",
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
                    <Badge state={worker.state} />
                    <small className="wraps">{worker.trouble ?? MEANINGS[worker.state]}</small>
                  </>
                ),
              },
              {
                name: "Heartbeat",
                cell: (worker) =>
                  isLate(worker) ? (
                    <Badge state="DISCONNECTED">{roughly(worker.vitals!.silentMs)} ago</Badge>
                  ) : worker.vitals ? (
                    "On time"
                  ) : (
                    "None"
                  ),
              },
              {
                name: "Slots",
                look: "wide",
                cell: (worker) => (
                  <Load
                    label="Slots"
                    used={usedOf(worker, "cpus")}
                    all={worker.slots}
                    format={formatCount}
                    note={plural(worker.runningTasks, "task")}
                  />
                ),
              },
              {
                name: "Memory reserved",
                look: "wide",
                cell: (worker) => (
                  <Load
                    label="Memory"
                    used={usedOf(worker, "memory")}
                    all={worker.memoryBytes}
                    format={formatSize}
                  />
                ),
              },
              hasOthers && {
                name: "Other",
                cell: (worker) =>
                  othersOf(worker).map(([name, all]) => (
                    <small key={name}>
                      {usedOf(worker, name)} of {all} {name}
                    </small>
                  )),
              },
              me.isAdministrator && {
                name: "Action",
                look: "number",
                cell: (worker) => worker.state !== "LOST" && <Drain worker={worker} />,
              },
            ]}
          />
        )}
      </div>
    </>
  );
}

const othersOf = ({ resources }: Worker) =>
  Object.entries(resources).filter(([name, amount]) => name !== "cpus" && name !== "memory" && amount > 0);

function Load({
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
      <Meter label={label} parts={[["map", used / (all || 1)]]} />
      <small>
        {format(used)} of {format(all)}
        {note && ` · ${note}`}
      </small>
    </div>
  );
}

function Racks({ racks, workers }: { racks: string[]; workers: Worker[] }) {
  return (
    <Card title="Racks">
      <ul className="racks">
        {racks.map((rack) => {
          const own = workers.filter((worker) => worker.rack === rack && worker.state !== "LOST");
          const load = sum(own, (worker) => usedOf(worker, "cpus")) / (sum(own, ({ slots }) => slots) || 1);
          const unwell = workers.filter((worker) => worker.rack === rack && isUnwell(worker)).length;
          return (
            <li key={rack} className="gauge">
              <span className="name">{rack}</span>
              <Meter label={`Slots in use in ${rack}`} parts={[["map", load]]} />
              <small>
                {plural(own.length, "worker")} · {percent(load)} busy{unwell > 0 && ` · ${unwell} in trouble`}
              </small>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function Drain({ worker: { name, state } }: { worker: Worker }) {
  const verb = state === "DRAINING" || state === "DRAINED" ? "resume" : "drain";
  return (
    <Action
      name={inWords(verb)}
      question={`${inWords(verb)} the worker ${name}?`}
      act={() => callJson(`/workers/${name}/${verb}`, { method: "POST" })}
    >
      {verb === "drain"
        ? "It gets no new work. Its tasks run on, and it is drained once no job needs it."
        : "It gets work again."}
    </Action>
  );
}

function Pools({ pools }: { pools: PoolInfo[] }) {
  return (
    <Card title="Pools">
      <Table
        label="Pools"
        rows={pools}
        keyOf={({ name }) => name}
        columns={[
          {
            name: "Pool",
            look: "main",
            cell: (pool) => (
              <>
                <span className="name">{pool.name}</span>
                <small className="wraps">
                  {inWords(pool.kind)} · each worker has {describeResources(Object.entries(pool.workerResources))}
                </small>
              </>
            ),
          },
          { name: "State", look: "wide", cell: (pool) => <PoolState pool={pool} /> },
          {
            name: "Workers",
            look: "wide",
            cell: ({ name, workers, maxWorkers }) => (
              <div className="gauge">
                <Meter
                  label={`Active workers of ${name}`}
                  parts={[
                    ["map", workers.active / (maxWorkers || 1)],
                    ["download", (workers.queued + workers.starting) / (maxWorkers || 1)],
                    ["wait", workers.leaving / (maxWorkers || 1)],
                  ]}
                />
                <small>
                  {POOL_STAGES.flatMap((stage) => (workers[stage] > 0 ? `${workers[stage]} ${stage}` : [])).join(
                    ", ",
                  ) || "None"}
                </small>
              </div>
            ),
          },
          { name: "Size", look: "number", cell: ({ minWorkers, maxWorkers }) => `${minWorkers} to ${maxWorkers}` },
        ]}
      />
    </Card>
  );
}

function PoolState({ pool: { problem, waitingFor, retryAt, workers } }: { pool: PoolInfo }) {
  const isGrowing = workers.queued + workers.starting > 0;
  return (
    <>
      {problem ? (
        <Badge state="FAILED">Failing</Badge>
      ) : isGrowing ? (
        <Badge state="WAITING">Growing</Badge>
      ) : (
        <Badge state="OK">Steady</Badge>
      )}
      <small className="wraps">
        <Prose text={problem ?? (waitingFor ? `Its workers wait: ${waitingFor}` : "")} />
        {retryAt && ` It tries again at ${clockTime(Date.parse(retryAt))}.`}
      </small>
    </>
  );
}
