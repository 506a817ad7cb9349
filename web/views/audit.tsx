import type { AuditRecord, UserInfo } from "../../src/protocol/api.ts";
import { isJobId } from "../../src/model/ids.ts";
import { here, useAddress } from "../data/address.ts";
import { fullTime } from "../data/format.ts";
import { useApi } from "../data/live.ts";
import { Badge, Heading, Link } from "../parts/basics.tsx";
import { Older, Search } from "../parts/filters.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";

const PAGE_RECORDS = 50;
const LIVE_MS = 3000;
const FILTERED_MS = 15_000;

export function Audit({ me }: { me: UserInfo }) {
  return me.isAdministrator ? <Records /> : <Empty level={1} title="The audit log is for administrators" />;
}

function Records() {
  const { user, action, target, result, before } = useAddress().params;
  const filter = {
    user: user?.trim(),
    action: action?.trim(),
    target: target?.trim(),
    result: result?.trim().toUpperCase(),
  };
  const isFiltered = Object.values(filter).some(Boolean);
  const records = useApi<AuditRecord[]>(
    "/audit",
    { ...filter, before, limit: PAGE_RECORDS + 1 },
    isFiltered ? FILTERED_MS : LIVE_MS,
  );
  return (
    <>
      <Heading title="Audit" />
      <div className="filters">
        <Search param="user" label="User" />
        <Search param="action" label="Action, such as job.kill" />
        <Search param="target" label="Target" />
        <Search param="result" label="Result, such as OK" />
      </div>
      <div className="card flush" aria-busy={records.isPlaceholderData}>
        <Loaded answer={records}>
          {(found) =>
            found.length === 0 ? (
              <Empty title="No record matches">
                Each filter takes a whole value. <Link to="/audit">Show all records</Link>
              </Empty>
            ) : (
              <>
                <Table
                  label="Audit records"
                  rows={found.slice(0, PAGE_RECORDS)}
                  keyOf={({ id }) => id}
                  columns={[
                    {
                      name: "Time",
                      look: "wide",
                      cell: ({ at }) => <time dateTime={at}>{fullTime(Date.parse(at))}</time>,
                    },
                    {
                      name: "User",
                      cell: (record) => (
                        <>
                          {record.user ? (
                            <Link to={here({ user: record.user, before: null })}>{record.user}</Link>
                          ) : record.address ? (
                            "No user"
                          ) : (
                            "The tracker"
                          )}
                          <small>{record.address}</small>
                        </>
                      ),
                    },
                    {
                      name: "Action",
                      cell: (record) => (
                        <Link to={here({ action: record.action, before: null })}>{record.action}</Link>
                      ),
                    },
                    {
                      name: "Result",
                      cell: (record) => <Badge state={record.result}>{record.result}</Badge>,
                    },
                    {
                      name: "Target",
                      look: "main",
                      cell: (record) => (
                        <>
                          <span className="path">
                            {isJobId(record.target) ? (
                              <Link to={`/jobs/${record.target}`}>{record.target}</Link>
                            ) : (
                              record.target
                            )}
                          </span>
                          <small className="wraps">{record.detail}</small>
                        </>
                      ),
                    },
                  ]}
                />
                <Older next={found.length > PAGE_RECORDS ? found[PAGE_RECORDS - 1]!.id : null} />
              </>
            )
          }
        </Loaded>
      </div>
    </>
  );
}
