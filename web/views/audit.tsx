import type { AuditRecord, UserInfo } from "../../src/protocol/api.ts";
import { isJobId } from "../../src/model/ids.ts";
import { currentUrlWith, useRoute } from "../data/router.ts";
import { formatDateTime } from "../data/format.ts";
import { usePolledApi } from "../data/polling.ts";
import { StateBadge, PageHeading, Link } from "../components/primitives.tsx";
import { CursorPager, SearchFilter } from "../components/filters.tsx";
import { EmptyState, QueryContent } from "../components/placeholders.tsx";
import { Table } from "../components/table.tsx";

const PAGE_SIZE = 50;
const POLL_MS = 3000;
const FILTERED_POLL_MS = 15_000;

export function AuditView({ me }: { me: UserInfo }) {
  return me.isAdministrator ? (
    <AuditRecordList />
  ) : (
    <EmptyState level={1} title="The audit log is for administrators" />
  );
}

/** A record without a user is an unauthenticated request, or else the tracker's own action. */
const describeAnonymousActor = ({ address }: AuditRecord) => (address ? "No user" : "The tracker");

function AuditRecordList() {
  const { user, action, target, result, before } = useRoute().params;
  const filter = {
    user: user?.trim(),
    action: action?.trim(),
    target: target?.trim(),
    result: result?.trim().toUpperCase(),
  };
  const isFiltered = Object.values(filter).some(Boolean);
  const records = usePolledApi<AuditRecord[]>(
    "/audit",
    { ...filter, before, limit: PAGE_SIZE + 1 },
    isFiltered ? FILTERED_POLL_MS : POLL_MS,
  );
  return (
    <>
      <PageHeading title="Audit" />
      <div className="filters">
        <SearchFilter param="user" label="User" />
        <SearchFilter param="action" label="Action, such as job.kill" />
        <SearchFilter param="target" label="Target" />
        <SearchFilter param="result" label="Result, such as OK" />
      </div>
      <div className="card flush" aria-busy={records.isPlaceholderData}>
        <QueryContent query={records}>
          {(found) =>
            found.length === 0 ? (
              <EmptyState title="No record matches">
                Each filter takes a whole value. <Link to="/audit">Show all records</Link>
              </EmptyState>
            ) : (
              <>
                <Table
                  label="Audit records"
                  rows={found.slice(0, PAGE_SIZE)}
                  keyOf={({ id }) => id}
                  columns={[
                    {
                      name: "Time",
                      variant: "wide",
                      cell: ({ at }) => <time dateTime={at}>{formatDateTime(Date.parse(at))}</time>,
                    },
                    {
                      name: "User",
                      cell: (record) => (
                        <>
                          {record.user ? (
                            <Link to={currentUrlWith({ user: record.user, before: null })}>{record.user}</Link>
                          ) : (
                            describeAnonymousActor(record)
                          )}
                          <small>{record.address}</small>
                        </>
                      ),
                    },
                    {
                      name: "Action",
                      cell: (record) => (
                        <Link to={currentUrlWith({ action: record.action, before: null })}>{record.action}</Link>
                      ),
                    },
                    {
                      name: "Result",
                      cell: (record) => <StateBadge state={record.result}>{record.result}</StateBadge>,
                    },
                    {
                      name: "Target",
                      variant: "main",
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
                <CursorPager next={found.length > PAGE_SIZE ? found[PAGE_SIZE - 1]!.id : null} />
              </>
            )
          }
        </QueryContent>
      </div>
    </>
  );
}
